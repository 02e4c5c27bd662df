/* The OCaml runtime of this process, as the recorder sees it. It only ever reads. */
#pragma once

#include "core_reader/arch/arch.h"
#include "core_reader/ocaml/cause.h"
#include "core_reader/ocaml/layout.h"
#include "inspector/recorder/tracking/host.h"

struct gc_counts {
    uint64_t minor, major, compactions;
};

extern struct local_runtime {
    const struct ocaml_version *version;
    bool is_native;
} ocaml;

/* Looks up all that the functions below need. Announces why an OCaml program is refused. */
bool runtime_find(void);

/* A static variable, as arch_find_variable finds it in an exported function; or NULL. */
const void *runtime_variable_of(const char *function, enum variable_choice which);

/* The running domain's caml_domain_state; NULL in a thread that holds none. */
const char *runtime_state(void);

/* That of OCaml 5's first domain, once runtime_domain has been called in it; else NULL. */
const char *runtime_main_state(void);

/* Whether a state looks as our layout says. */
bool runtime_layout_matches(const char *state);

/* OCaml 4 has no counters until it has started. */
bool runtime_has_counts(void);
struct gc_counts runtime_counts(void);
uint64_t runtime_domain_count(void);
bool runtime_has_one_domain(void);

/* The number that Domain.self gives, or -1 before OCaml 5. */
int runtime_domain(void);

uint64_t runtime_young_bytes(void);

/* Whether an allocation has reached the middle or the end of the minor heap, where work is due. */
bool runtime_young_is_at_trigger(void);

/* Bytes in use in the major heap and in this domain's minor heap. Other domains' shares of the
 * major heap are as they last called this. */
int64_t runtime_heap_size(void);

/* Fills in what the state shows of the reason for a minor collection, or for a major slice. */
void runtime_minor_evidence(struct gc_evidence *evidence);
void runtime_major_evidence(struct gc_evidence *evidence);

/* Notes the bytecode file in the ring, as it was when this or a parent process first asked. */
void runtime_add_script(void);
