#include "core_reader/ocaml/cause.h"

#include "core_reader/ocaml/layout.h"

const struct ocaml_cause cause_allocation = {"allocation", true};
const struct ocaml_cause cause_explicit = {"explicit", true};
const struct ocaml_cause cause_cycle = {"cycle", true};
const struct ocaml_cause cause_remote = {"remote", true};
const struct ocaml_cause cause_domain = {"domain", true};
const struct ocaml_cause cause_external = {"external", true};
const struct ocaml_cause cause_other = {"other", false};
static const struct ocaml_cause cause_array = {"array", true};
static const struct ocaml_cause cause_mutation = {"mutation", false};
static const struct ocaml_cause cause_deferred_external = {"external", false};

const struct ocaml_primitive ocaml_primitives[OCAML_PRIMITIVE_COUNT] = {
    {"caml_gc_minor", "Gc.minor", &cause_explicit},
    {"caml_gc_major_slice", "Gc.major_slice", &cause_explicit},
    {"caml_gc_major", "Gc.major", &cause_explicit},
    {"caml_gc_full_major", "Gc.full_major", &cause_explicit},
    {"caml_gc_compaction", "Gc.compact", &cause_explicit},
    {"caml_gc_stat", "Gc.stat", &cause_explicit, .needs_domains = true},
    {"caml_gc_set", "Gc.set", &cause_explicit},
    {"caml_make_vect", "Array.make", &cause_array},
    {"caml_array_make", "Array.make", &cause_array},
    {"caml_uniform_array_make", "Array.make", &cause_array},
    {"caml_domain_spawn", "Domain.spawn", &cause_domain},
};

const struct ocaml_cause *ocaml_minor_cause(const struct gc_evidence *evidence)
{
    if (primitive_is_explicit(evidence->primitive))
        return &cause_explicit;
    /* The runtime's own test: the largest young block, with its header, no longer fits. */
    if (evidence->free_young_words <= MAX_YOUNG_WORDS)
        return &cause_allocation;
    if (evidence->minor_external_resources > 1.0)
        return evidence->has_domains ? &cause_deferred_external : &cause_external;
    if (evidence->custom_blocks_overflowed)
        return &cause_deferred_external;
    if (evidence->references_overflowed)
        return &cause_mutation;
    if (evidence->primitive)
        return evidence->primitive->cause;
    if (evidence->starts_major_cycle)
        return &cause_cycle;
    /* A domain empties the minor heaps as it ends, when it has no OCaml frame left. */
    return evidence->has_domains && evidence->has_no_frames ? &cause_domain : &cause_other;
}

const struct ocaml_cause *ocaml_major_cause(const struct gc_evidence *evidence)
{
    if (primitive_is_explicit(evidence->primitive))
        return &cause_explicit;
    if (evidence->has_domains && evidence->has_no_frames)
        return &cause_domain;
    return evidence->external_resources_ran_out ? &cause_deferred_external : &cause_allocation;
}
