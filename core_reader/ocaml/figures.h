/* The counters of Gc.quick_stat and the fields of Gc.control, for the reader and the recorder. */
#pragma once

#include "core_reader/model/figures.h"
#include "core_reader/ocaml/layout.h"

struct counts {
    /* These begin as OCaml 5's alloc_stats does. */
    uint64_t minor_words, promoted_words, major_words;
    uint64_t forced_major_collections, minor_collections, major_collections, compactions;
    uint64_t heap_words, top_heap_words, heap_chunks;
    uint64_t minor_heap_words; /* the size of all minor heaps */
};

/* From a copy of Caml_state, and caml_allocated_words. Before OCaml 5. */
struct counts counts_of_ocaml4(const struct ocaml_version *version, const uint64_t *state,
                               uint64_t allocated_words);

/* Adds what a domain of OCaml 5 counts in its state. */
void counts_add_domain(struct counts *counts, const struct ocaml_version *version,
                       const uint64_t *state);

/* Adds a domain's minor heap, and what has been allocated there since its last collection. */
void counts_add_minor_heap(struct counts *counts, const struct ocaml_version *version,
                           const uint64_t *state, uint64_t young_ptr);

/* Why counters may not be exact, or NULL. Each also holds for those that follow it. */
struct count_caveats {
    const char *of_sums;       /* over the domains */
    const char *of_promotions; /* and of major_words */
    const char *of_minor_words;
};

void ocaml_add_counters(struct figures *figures, const struct ocaml_version *version,
                        const struct counts *counts, struct count_caveats caveats);

/* How to get at a program's variables. Both return false on failure. */
struct ocaml_variables {
    void *program;
    bool (*find)(void *program, const char *symbol, uint64_t *at);
    bool (*read)(void *program, uint64_t at, uint64_t *word);
};

/* `state` is that of the main domain. Returns false if a variable could not be read. */
bool ocaml_add_settings(struct figures *figures, const struct ocaml_version *version,
                        const uint64_t *state, const struct ocaml_variables *variables);
