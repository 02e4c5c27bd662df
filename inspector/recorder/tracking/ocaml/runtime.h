/* Reads the state of the recorded program's OCaml runtime, through the host. Never writes to it. */
#pragma once

#include "core_reader/arch/arch.h"
#include "core_reader/ocaml/cause.h"
#include "core_reader/ocaml/layout.h"
#include "inspector/recorder/tracking/host.h"

enum { MAX_DOMAINS = 4096 };

struct gc_counts {
    uint64_t minor, major, compactions;
};

extern struct local_runtime {
    const struct ocaml_version *version;
    bool is_native;
    bool has_dynlink; /* so native code may be loaded at any time */
} ocaml;

/* Looks up the symbols that the functions below need. Refuses an unsupported version of OCaml. */
bool runtime_find(void);
void runtime_refuse_version(const char *name);

/* The address of a symbol. Clears *found_all if there is none. */
void *runtime_symbol(const char *symbol, bool *found_all);

/* The address of a static variable, found in the code of an exported function; or NULL. */
const void *runtime_variable_of(const char *function, enum variable_choice which);

/* The running domain's caml_domain_state; NULL in a thread that holds none. */
const char *runtime_state(void);

/* The state of OCaml 5's first domain. NULL until that domain has called runtime_domain. */
const char *runtime_main_state(void);

/* Whether a domain's state is plausible under this version's layout. */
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

/* Bytes in use in the major heap and in this domain's minor heap. Each other domain's share of the
 * major heap dates from that domain's last call of this function. */
int64_t runtime_heap_size(void);

/* Collect the runtime's evidence for the cause of a minor collection, or of a major slice. */
void runtime_minor_evidence(struct gc_evidence *evidence);
void runtime_major_evidence(struct gc_evidence *evidence);

/* Adds the bytecode file to the ring. */
void runtime_add_script(void);
