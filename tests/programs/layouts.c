/* Prints each built-in offset of a version beside the one in the headers that it is compiled with.
 */
#define CAML_INTERNALS
#define CAML_NAME_SPACE
#define NATIVE_CODE
#include <caml/mlvalues.h>

#include <caml/major_gc.h>
#include <caml/minor_gc.h>
#include <caml/version.h>
#if OCAML_VERSION_MAJOR >= 5
#include <caml/fiber.h>
#include <caml/gc_stats.h>
#include <caml/runtime_events.h>
#include <caml/sizeclasses.h>
#include <caml/startup_aux.h>
#endif

#define heap_stats our_heap_stats
#include "core_reader/ocaml/layout.h"
#undef heap_stats

#include <stdio.h>

#define CHECK(ours, theirs) printf("%s\t%zu\t%zu\n", #ours, (size_t)(ours), (size_t)(theirs))
#define STATE(ours, field) CHECK(ours, offsetof(caml_domain_state, field))
#define SPAN(ours, theirs) CHECK(runtime_event_of(version, theirs), ours)

#if OCAML_VERSION_MAJOR >= 5
static void check_version(const struct ocaml_version *version)
{
    STATE(version->state.young_start, young_start);
    STATE(version->state.young_end, young_end);
    STATE(version->state.current_stack, current_stack);
    STATE(version->state.c_stack, c_stack);
    STATE(version->state.gc_regs, gc_regs);
    STATE(version->state.minor_tables, minor_tables);
    STATE(version->state.allocated_words, allocated_words);
    STATE(version->state.ephemerons, ephe_info);
    STATE(version->state.finalisers, final_info);
    STATE(version->state.local_storage, dls_root);
#if OCAML_VERSION >= 50300
    STATE(version->state.memprof, memprof);
    STATE(version->state.memprof_trigger, memprof_young_trigger);
#endif
    STATE(version->state.exception_handler, exn_handler);
    STATE(version->state.trap_offset, trap_sp_off);
    CHECK(version->forced_in_stats, offsetof(struct alloc_stats, forced_major_collections));
    CHECK(version->parameters, offsetof(struct caml_params, exe_name));
    SPAN(EVENT_EXPLICIT, EV_EXPLICIT_GC_COMPACT);
    SPAN(EVENT_EXPLICIT, EV_EXPLICIT_GC_MAJOR_SLICE);
    SPAN(EVENT_MAJOR, EV_MAJOR);
    SPAN(EVENT_MAJOR, EV_MAJOR_SLICE);
    SPAN(EVENT_MAJOR, EV_MAJOR_FINISH_MARKING);
    SPAN(EVENT_MAJOR, EV_MAJOR_FINISH_SWEEPING);
    SPAN(EVENT_STW_LEADER, EV_STW_LEADER);
    SPAN(EVENT_STW_HANDLER, EV_STW_HANDLER);
    SPAN(EVENT_MINOR, EV_MINOR);
    SPAN(EVENT_MINOR_CLEAR, EV_MINOR_CLEAR);
    SPAN(EVENT_CYCLE_END, EV_MAJOR_GC_CYCLE_DOMAINS);
    SPAN(EVENT_PHASE_CHANGE, EV_MAJOR_GC_PHASE_CHANGE);
    for (size_t i = 0; i < NUM_SIZECLASSES; i++)
        CHECK(version->slot_words[i], wsize_sizeclass[i]);
    STATE(version->state.shared_heap, shared_heap);
    STATE(version->state.id, id);
    STATE(version->state.unique_id, unique_id);
    STATE(version->state.external_resources, extra_heap_resources);
    CHECK(FIBER_SP, offsetof(struct stack_info, sp));
    CHECK(FIBER_HANDLER, offsetof(struct stack_info, handler));
    CHECK(HANDLER_PARENT, offsetof(struct stack_handler, parent));
    CHECK(sizeof(struct our_heap_stats), sizeof(struct heap_stats));
}
#else
static void check_version(const struct ocaml_version *version)
{
    STATE(version->state.young_start, young_alloc_start);
    STATE(version->state.young_end, young_alloc_end);
    STATE(STATE4_MINOR_TABLES, ref_table);
    STATE(STATE4_STACK_LOW, stack_low);
    STATE(STATE4_STACK_HIGH, stack_high);
    STATE(STATE4_EXTERN_SP, extern_sp);
    STATE(STATE4_TRAP_SP, trapsp);
    STATE(version->state.exception_handler, exception_pointer);
    STATE(STATE4_BOTTOM_OF_STACK, bottom_of_stack);
    STATE(STATE4_LAST_RETURN_ADDRESS, last_return_address);
    STATE(STATE4_GC_REGS, gc_regs);
    STATE(STATE4_MINOR_COLLECTIONS, stat_minor_collections);
    STATE(STATE4_MAJOR_COLLECTIONS, stat_major_collections);
    STATE(STATE4_HEAP_WORDS, stat_heap_wsz);
    STATE(STATE4_TOP_HEAP_WORDS, stat_top_heap_wsz);
    STATE(STATE4_COMPACTIONS, stat_compactions);
    STATE(STATE4_HEAP_CHUNKS, stat_heap_chunks);
    CHECK(version->chunk_header_size, sizeof(heap_chunk_head));
}
#endif

int main(int count, char **arguments)
{
    const struct ocaml_version *version = ocaml_version_named(arguments[count - 1]);
    const struct state_layout *state = &version->state;
    STATE(state->young_ptr, young_ptr);
    STATE(state->minor_heap_words, minor_heap_wsz);
    STATE(state->minor_external_resources, extra_heap_resources_minor);
    STATE(state->external_raise, external_raise);
    STATE(state->local_roots, local_roots);
    STATE(state->last_exception, backtrace_last_exn);
    STATE(state->minor_words, stat_minor_words);
    STATE(state->promoted_words, stat_promoted_words);
    STATE(state->major_words, stat_major_words);
    STATE(state->forced_major_collections, stat_forced_major_collections);
    CHECK(TABLE_THRESHOLD, offsetof(struct caml_ref_table, threshold));
    CHECK(TABLE_LIMIT, offsetof(struct caml_ref_table, limit));
    CHECK(TABLE_SIZE, sizeof(struct caml_ref_table));
    CHECK(MAX_YOUNG_WORDS, Max_young_wosize);
    check_version(version);
    return 0;
}
