#include "inspector/recorder/recorder.h"

#include "inspector/recorder/announce.h"
#include "inspector/recorder/ocaml/collections.h"
#include "inspector/recorder/ocaml/exit_figures.h"
#include "inspector/recorder/ocaml/pause.h"
#include "inspector/recorder/ocaml/primitive.h"
#include "inspector/recorder/ocaml/probes.h"
#include "inspector/recorder/ocaml/runtime.h"
#include "inspector/recorder/ocaml/spans.h"
#include "inspector/recorder/redirect.h"

static bool uses_hooks;

static bool prepare(struct ring_identity *identity)
{
    if (!runtime_find() || !stack_init()) {
        if (ocaml.version)
            announce_refusal("its OCaml runtime lacks symbols that the recorder needs, or is not "
                             "compiled as gcwhy expects");
        return false;
    }
    primitive_init();
    (ocaml.version->has_domains ? plan_ocaml5_wrappers : plan_ocaml4_wrappers)();
    find_timing_hooks();
    *identity = (struct ring_identity){.runtime = "ocaml",
                                       .runtime_version = ocaml.version->name,
                                       .mode = ocaml.is_native ? "native" : "bytecode"};
    return true;
}

static bool activate(struct ring_identity *identity, const uint64_t *words, size_t count)
{
    (void)words;
    (void)count;
    collections_count_from_now();
    if (recorder_is_late)
        spans_await_leader();
    uses_hooks = !redirect_as_planned();
    identity->flags = uses_hooks ? RING_TIMES_ARE_LOWER_BOUNDS : 0;
    if (!uses_hooks || chain_timing_hooks())
        return true;
    announce_refusal("its runtime has no hooks, and its code cannot be written to");
    return false;
}

static void begin(void)
{
    recorder_warn_of(&OCAML_UNSUPPORTED_OPTIONS);
    pause_restart();
}

static void finish(void)
{
    if (uses_hooks && runtime_has_counts() && runtime_has_one_domain())
        collections_settle_at_exit();
    recorder_leave_figures(ocaml_gather_figures);
}

const struct runtime_recorder ocaml_recorder = {"ocaml", "caml_alloc_shr", prepare, activate, begin,
                                                finish};
