#include "inspector/recorder/boehm/stack.h"

#include "core_reader/x86.h"
#include "inspector/recorder/boehm/api.h"
#include "inspector/recorder/ring_writer.h"

#include <link.h>
#include <unwind.h>

enum {
    MODULE_SLOTS = 2048,
    /* An entry point is no further out than this. Beyond it may be a finalizer's caller. */
    CAUSE_DEPTH = 4,
};

/* A set of those that were loaded with the program, and so stay. */
static const struct link_map *lasting_modules[MODULE_SLOTS];
static uintptr_t own_start, own_size;
static const void *explicit_collector; /* static in libgc, and reached by tail calls */

struct capture {
    uint64_t frames[RING_MAX_FRAMES];
    size_t count;
    bool is_cut;
    const char *cause;
};

static const struct link_map **slot_for(const struct link_map *module)
{
    size_t slot = ring_mix(0, (uintptr_t)module) % MODULE_SLOTS;
    while (lasting_modules[slot] && lasting_modules[slot] != module)
        slot = (slot + 1) % MODULE_SLOTS;
    return &lasting_modules[slot];
}

static const char *cause_of(const void *function)
{
    if (!function)
        return NULL;
    if (function == libgc.GC_init || function == libgc.GC_enable_incremental)
        return "startup";
    bool is_explicit = function == explicit_collector || function == libgc.GC_gcollect ||
                       function == libgc.GC_try_to_collect ||
                       function == libgc.GC_collect_a_little ||
                       function == libgc.GC_start_incremental_collection;
    return is_explicit ? "explicit" : NULL;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data)
{
    struct capture *capture = data;
    int is_interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &is_interrupted);
    if (!pc || pc - own_start < own_size)
        return _URC_NO_REASON;
    if (capture->count == RING_MAX_FRAMES) {
        capture->is_cut = true;
        return _URC_END_OF_STACK;
    }
    if (!capture->cause && capture->count < CAUSE_DEPTH)
        capture->cause = cause_of((const void *)_Unwind_GetRegionStart(context));
    /* A word is a return address, of which the reader names the byte before. */
    capture->frames[capture->count++] = pc + (is_interrupted != 0);
    return _URC_NO_REASON;
}

static uint64_t word_for(uintptr_t pc)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)pc, &found) != 0)
        return pc; /* a JIT's */
    if (!*slot_for(found.dlfo_link_map))
        return ring_add_plugin(&found) + (pc - found.dlfo_link_map->l_addr);
    ring_add_module((const void *)pc);
    return pc;
}

/* Without a cause, the stack gives it. */
static uint32_t record(const char *cause)
{
    struct capture capture;
    capture.count = 0;
    capture.is_cut = false;
    capture.cause = cause;
    _Unwind_Backtrace(visit_frame, &capture);
    for (size_t i = 0; i < capture.count; i++)
        capture.frames[i] = word_for(capture.frames[i]);
    /* A compiler may split GC_init, which then is on no stack. */
    if (!capture.cause)
        capture.cause = libgc.GC_get_total_bytes() ? "allocation" : "startup";
    bool is_new;
    return ring_stack(&(struct stack_key){.cause = capture.cause,
                                          .is_exact = true,
                                          .frames = capture.frames,
                                          .frame_count = capture.count,
                                          .is_cut = capture.is_cut},
                      &is_new);
}

uint32_t boehm_stack_of_collection(void)
{
    return record(NULL);
}

uint32_t boehm_stack_of_allocation(void)
{
    return record("");
}

void boehm_stack_prepare(void)
{
    const struct link_map *module = _r_debug.r_map;
    for (size_t count = 0; module && count < MODULE_SLOTS / 2; count++, module = module->l_next)
        *slot_for(module) = module;
    struct dl_find_object own;
    if (_dl_find_object(&own_start, &own) == 0) {
        own_start = (uintptr_t)own.dlfo_map_start;
        own_size = (uintptr_t)own.dlfo_map_end - own_start;
    }
    explicit_collector = libgc_operand(libgc.GC_try_to_collect, X86_JUMP);
    /* The unwinder sets itself up under a lock, which is better done now. */
    _Unwind_Backtrace(visit_frame, &(struct capture){.cause = ""});
}
