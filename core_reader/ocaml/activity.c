/* Tells from a thread's C frames whether it is collecting, and why. */
#include "core_reader/ocaml/mutators.h"
#include "core_reader/ocaml/namer.h"

static const struct {
    const char *function;
    enum gc_phase phase;
} gc_functions[] = {
    {"caml_empty_minor_heap", IN_MINOR},
    {"caml_empty_minor_heaps_once", IN_MINOR},
    {"caml_empty_minor_heap_promote", IN_MINOR},
    {"caml_stw_empty_minor_heap_no_major_slice", IN_MINOR},
    {"caml_empty_minor_heap_no_major_slice_from_stw", IN_MINOR},
    {"caml_major_collection_slice", IN_MAJOR},
    {"caml_finish_major_cycle", IN_MAJOR},
    {"caml_finish_marking", IN_MAJOR},
    {"caml_finish_sweeping", IN_MAJOR},
    {"caml_compact_heap", IN_COMPACTION},
};

static void classify_function(struct ocaml_thread *thread, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(gc_functions); i++) {
        if (!g_str_equal(name, gc_functions[i].function))
            continue;
        thread->phase = MAX(thread->phase, gc_functions[i].phase);
        thread->is_in_cycle |= gc_functions[i].phase != IN_MINOR;
    }
    for (size_t i = 0; i < OCAML_PRIMITIVE_COUNT; i++) {
        if (g_str_equal(name, ocaml_primitives[i].symbol))
            thread->primitive = &ocaml_primitives[i];
    }
    thread->is_participant |= g_str_equal(name, "caml_handle_incoming_interrupts");
    thread->is_allocating |= g_str_equal(name, "caml_alloc_small_dispatch");
}

void find_activity(struct mutators *mutators, struct ocaml_thread *thread)
{
    struct target *target = mutators->ocaml->target;
    for (size_t i = 0; i < thread->c_frame_count; i++) {
        const struct native_frame *frame =
            &g_array_index(thread->native_frames, struct native_frame, i);
        struct symbol symbol;
        /* A function that ended in a tail call has no frame, but its caller shows the call. */
        if (!frame->is_interrupted && ocaml_callee(target, frame->pc, &symbol))
            classify_function(thread, symbol.name);
        if (target_symbol_at(target, frame->pc - !frame->is_interrupted, &symbol))
            classify_function(thread, symbol.name);
    }
    if (thread->primitive && thread->primitive->needs_domains &&
        !mutators->ocaml->version->has_domains)
        thread->primitive = NULL;
}

static bool table_overflowed(const struct ocaml *ocaml, const struct domain *domain, unsigned which)
{
    address at = ocaml->version->has_domains
                     ? STATE_FIELD(domain, minor_tables) + (address)which * TABLE_SIZE
                     : state_word(domain, STATE4_MINOR_TABLES + which * WORD);
    uint64_t table[TABLE_SIZE / WORD];
    return succeeded(target_read(ocaml->target, at, table, sizeof table)) &&
           table[TABLE_LIMIT / WORD] != table[TABLE_THRESHOLD / WORD];
}

static const struct ocaml_cause *minor_cause(const struct ocaml *ocaml,
                                             const struct ocaml_thread *thread,
                                             struct gc_evidence *evidence)
{
    const struct domain *domain = thread->domain;
    uint64_t phase;
    evidence->free_young_words = (domain->young_ptr - STATE_FIELD(domain, young_start)) / WORD;
    evidence->references_overflowed = table_overflowed(ocaml, domain, REF_TABLE) ||
                                      table_overflowed(ocaml, domain, EPHEMERON_TABLE);
    evidence->custom_blocks_overflowed = table_overflowed(ocaml, domain, CUSTOM_TABLE);
    evidence->minor_external_resources = as_double(STATE_FIELD(domain, minor_external_resources));
    evidence->starts_major_cycle =
        !ocaml->version->has_domains &&
        succeeded(ocaml_global(ocaml->target, "caml_gc_phase", &phase)) &&
        (int)phase == PHASE4_IDLE;
    const struct ocaml_cause *cause = ocaml_minor_cause(evidence);
    /* Late in a collection, young_ptr no longer shows that the minor heap was full. */
    return cause == &cause_other && thread->is_allocating ? &cause_allocation : cause;
}

const struct ocaml_cause *activity_cause(const struct mutators *mutators,
                                         const struct ocaml_thread *thread)
{
    const struct ocaml *ocaml = mutators->ocaml;
    if (thread->is_participant)
        return &cause_remote;
    struct gc_evidence evidence = {.primitive = thread->primitive,
                                   .has_domains = ocaml->version->has_domains};
    if (thread->phase == IN_MINOR && thread->is_in_cycle &&
        !primitive_is_explicit(thread->primitive))
        return &cause_cycle;
    if (thread->phase == IN_MINOR)
        return minor_cause(ocaml, thread, &evidence);
    uint64_t bits = STATE_FIELD(thread->domain, external_resources);
    if (!ocaml->version->has_domains &&
        !succeeded(ocaml_global(ocaml->target, "caml_extra_heap_resources", &bits)))
        return &cause_other;
    evidence.external_resources_ran_out =
        as_double(bits) >= ocaml->version->external_slice_threshold;
    return ocaml_major_cause(&evidence);
}
