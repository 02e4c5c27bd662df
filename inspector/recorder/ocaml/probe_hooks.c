/* Hooks that the program sets later replace ours unless they chain to them,
 * as caml/misc.h asks. What is missed then is counted as unseen. */
#include "inspector/recorder/ocaml/probes.h"

#include "inspector/recorder/ocaml/collections.h"
#include "inspector/recorder/ocaml/pause.h"
#include "inspector/recorder/ocaml/runtime.h"
#include "inspector/recorder/recorder.h"

#include <dlfcn.h>

typedef void (*hook)(void);

enum { MINOR_BEGIN, MINOR_END, SLICE_BEGIN, SLICE_END, HOOK_COUNT };

static hook earlier[HOOK_COUNT];
static THREAD_LOCAL bool is_leader;

static void call_earlier(int which)
{
    if (earlier[which])
        earlier[which]();
}

/* No hook tells which domain triggered a collection. The first to arrive records it. */
static bool claim_minor(void)
{
    static uint64_t claimed = UINT64_MAX;
    uint64_t count = runtime_counts().minor;
    return __atomic_exchange_n(&claimed, count, __ATOMIC_ACQ_REL) != count;
}

static void begin_minor(void)
{
    call_earlier(MINOR_BEGIN);
    /* Nor does any mark an explicit call, whose minor collections therefore stay apart. */
    pause_begin_explicit_call();
    if (!pause_enter(RING_MINOR))
        return;
    is_leader = claim_minor();
    collections_begin_minor(is_leader, pause_is_nested());
    if (is_leader)
        collections_settle(pause_is_nested());
    if (is_leader && !runtime_has_one_domain())
        collections_doubt_minor();
}

static void end_minor(void)
{
    if (pause_is_recorded())
        collections_end_minor(is_leader);
    pause_leave();
    call_earlier(MINOR_END);
}

static void begin_slice(void)
{
    call_earlier(SLICE_BEGIN);
    if (!pause_enter(RING_MAJOR))
        return;
    if (runtime_has_one_domain())
        collections_settle(false);
    collections_advance_major(false);
}

static void end_slice(void)
{
    if (pause_is_recorded() && runtime_has_one_domain())
        collections_settle(true);
    pause_leave();
    call_earlier(SLICE_END);
}

static struct {
    const char *symbol;
    hook ours;
    hook *variable;
} hooks[HOOK_COUNT] = {
    [MINOR_BEGIN] = {"caml_minor_gc_begin_hook", begin_minor},
    [MINOR_END] = {"caml_minor_gc_end_hook", end_minor},
    [SLICE_BEGIN] = {"caml_major_slice_begin_hook", begin_slice},
    [SLICE_END] = {"caml_major_slice_end_hook", end_slice},
};

void find_timing_hooks(void)
{
    for (size_t i = 0; i < HOOK_COUNT; i++)
        hooks[i].variable = dlsym(RTLD_DEFAULT, hooks[i].symbol);
}

bool chain_timing_hooks(void)
{
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        if (!hooks[i].variable)
            return false;
    }
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        earlier[i] = *hooks[i].variable;
        *hooks[i].variable = hooks[i].ours;
    }
    return true;
}
