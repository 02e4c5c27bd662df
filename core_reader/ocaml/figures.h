/* Builds the lists of OCaml's GC counters (as in Gc.quick_stat) and settings (as in Gc.control).
 * The core reader and the recorder share this code. */
#pragma once

#include "core_reader/model/figures.h"
#include "core_reader/ocaml/layout.h"

struct counts {
    /* The first three fields match OCaml 5's struct alloc_stats. */
    uint64_t minor_words, promoted_words, major_words;
    uint64_t forced_major_collections, minor_collections, major_collections, compactions;
    uint64_t heap_words, top_heap_words, heap_chunks;
    uint64_t minor_heap_words; /* the size of all minor heaps */
};

/* OCaml 4's counts, from a copy of Caml_state and the value of caml_allocated_words. */
struct counts counts_of_ocaml4(const struct ocaml_version *version, const uint64_t *state,
                               uint64_t allocated_words);

/* Adds the counters in the state of one OCaml 5 domain. */
void counts_add_domain(struct counts *counts, const struct ocaml_version *version,
                       const uint64_t *state);

/* Adds a domain's minor heap, and what has been allocated there since its last collection. */
void counts_add_minor_heap(struct counts *counts, const struct ocaml_version *version,
                           const uint64_t *state, uint64_t young_ptr);

/* Why counters may be inexact, or NULL. Each caveat also covers the counters of later fields. */
struct count_caveats {
    const char *of_sums;       /* counters that are summed over the domains */
    const char *of_promotions; /* promoted_words and major_words */
    const char *of_minor_words;
};

void ocaml_add_counters(struct figures *figures, const struct ocaml_version *version,
                        const struct counts *counts, struct count_caveats caveats);

/* Callbacks that find and read a program's variables. Both return false on failure. */
struct ocaml_variables {
    void *program;
    bool (*find)(void *program, const char *symbol, uint64_t *at);
    bool (*read)(void *program, uint64_t at, uint64_t *word);
    uint64_t page_size; /* the program's, to which OCaml 5 rounds up its minor heap */
};

/* Adds the counters of the domains that have ended, for a version that leaves them in all_domains.
 * Gc.quick_stat misses those. `all_domains` is the address of that variable, or 0 if it is unknown.
 * Returns NULL, or a caveat for the sums. */
const char *counts_add_ended_domains(struct counts *counts, const struct ocaml_version *version,
                                     uint64_t all_domains, const struct ocaml_variables *variables);

/* `state` is that of the main domain. Returns false if a variable could not be read. */
bool ocaml_add_settings(struct figures *figures, const struct ocaml_version *version,
                        const uint64_t *state, const struct ocaml_variables *variables);
