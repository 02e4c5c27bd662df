/* The recorder's entry points for OCaml. */
#include "inspector/recorder/ocaml/install.h"

#include "inspector/recorder/arch/redirect.h"
#include "inspector/recorder/ocaml/sampling.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/tracking/ocaml/collections.h"
#include "inspector/recorder/tracking/ocaml/events.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

static bool uses_hooks;
static struct unsupported_options unsupported;

static bool prepare(struct ring_identity *identity)
{
    bool is_found = runtime_find();
    if (ocaml.version && ocaml.version->has_domains && is_newer_release()) {
        runtime_refuse_version(OCAML_NEWER);
        return false;
    }
    if (!is_found || !stack_init()) {
        if (ocaml.version)
            host_refuse("its OCaml runtime lacks symbols that the recorder needs, or is not "
                        "compiled as gcwhy expects");
        return false;
    }
    primitive_init();
    custom_blocks_init();
    (ocaml.version->has_domains ? plan_ocaml5_wrappers : plan_ocaml4_wrappers)();
    find_timing_hooks();
    unsupported = ocaml_unsupported_options(ocaml.version);
    if (recorder_options.sampling_interval)
        unsupported.allocations = sampling_prepare();
    *identity = (struct ring_identity){.runtime_version = ocaml.version->name,
                                       .mode = ocaml.is_native ? "native" : "bytecode"};
    return true;
}

static bool activate(struct ring_identity *identity, const uint64_t *words, size_t count)
{
    (void)words;
    (void)count;
    collections_count_from_now();
    if (host_is_late)
        spans_skip_until_leader();
    uses_hooks = !redirect_as_planned(FOR_PAUSES);
    if (recorder_options.sampling_interval && !unsupported.allocations)
        unsupported.allocations = sampling_start();
    identity->flags = uses_hooks ? RING_TIMES_ARE_LOWER_BOUNDS : 0;
    if (!uses_hooks || chain_timing_hooks())
        return true;
    host_refuse("its runtime has no hooks, and its code cannot be written to");
    return false;
}

static void begin(void)
{
    recorder_warn_of_unsupported(&unsupported);
    pause_restart();
    sampling_begin();
}

static void finish(void)
{
    if (uses_hooks && runtime_has_counts() && runtime_has_one_domain())
        collections_record_at_exit();
    recorder_save_figures(ocaml_gather_figures);
}

static const char *start_sampling(const uint64_t *words, size_t count)
{
    (void)words;
    (void)count;
    const char *refusal = sampling_start();
    if (!refusal)
        sampling_begin();
    return refusal;
}

/* OCaml allocates about a gigabyte a second, so it takes fewer samples than other runtimes. */
const struct runtime_recorder ocaml_recorder = {
    "ocaml",        "caml_alloc_shr",           prepare, activate, begin, finish, sampling_prepare,
    start_sampling, .default_interval = 1 << 20};
