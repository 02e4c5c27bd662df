#include "inspector/recorder/recorder.h"

#include "inspector/recorder/announce.h"
#include "inspector/recorder/ocaml/collections.h"
#include "inspector/recorder/ocaml/primitive.h"
#include "inspector/recorder/ocaml/probes.h"
#include "inspector/recorder/ocaml/runtime.h"

static bool uses_hooks;

static bool install(struct ring_identity *identity)
{
    if (!runtime_find() || !stack_init())
        return false;
    primitive_init();
    uses_hooks = !(ocaml.version->has_domains ? wrap_ocaml5_spans() : wrap_ocaml4_collector());
    if (uses_hooks && !chain_timing_hooks()) {
        announce_refusal("its runtime has no hooks, and its code cannot be written to");
        return false;
    }
    *identity = (struct ring_identity){.runtime = "ocaml",
                                       .runtime_version = ocaml.version->name,
                                       .mode = ocaml.is_native ? "native" : "bytecode",
                                       .flags = uses_hooks ? RING_TIMES_ARE_LOWER_BOUNDS : 0};
    return true;
}

static void begin(void)
{
    recorder_warn_of(&OCAML_OBSTACLES);
}

static void finish(void)
{
    bool has_started = ocaml.version->has_domains || runtime_state();
    if (uses_hooks && has_started && runtime_has_one_domain())
        collections_settle_at_exit();
}

const struct runtime_recorder ocaml_recorder = {install, begin, finish};
