/* Works out why OCaml's garbage collector runs: a full minor heap, a call of Gc.major, and so on.
 * The recorder and the core reader share this code, so that they name the same cause. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ocaml_cause {
    const char *name;
    bool is_exact; /* false if the collection was requested earlier, perhaps by other code */
};

extern const struct ocaml_cause cause_allocation, cause_explicit, cause_cycle, cause_remote,
    cause_domain, cause_external, cause_other;

/* A function of the runtime that OCaml code calls directly, and that makes the collector run. */
struct ocaml_primitive {
    const char *symbol;
    const char *name;
    const struct ocaml_cause *cause;
    bool needs_domains; /* the function collects only since OCaml 5 */
};

enum { OCAML_PRIMITIVE_COUNT = 11 };
extern const struct ocaml_primitive ocaml_primitives[OCAML_PRIMITIVE_COUNT];

struct gc_evidence {
    const struct ocaml_primitive *primitive; /* the one in progress, or NULL */
    bool has_domains;
    /* For a minor collection. */
    uint64_t free_young_words;
    bool references_overflowed, custom_blocks_overflowed;
    double minor_external_resources;
    bool starts_major_cycle;
    bool has_no_frames;
    /* For a major slice. */
    bool external_resources_ran_out;
};

const struct ocaml_cause *ocaml_minor_cause(const struct gc_evidence *evidence);
const struct ocaml_cause *ocaml_major_cause(const struct gc_evidence *evidence);

static inline bool primitive_is_explicit(const struct ocaml_primitive *primitive)
{
    return primitive && primitive->cause == &cause_explicit;
}
