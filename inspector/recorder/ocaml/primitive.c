/* Finds the primitive, such as Gc.compact, that OCaml code has called. That takes a slow unwinding
 * of the C frames. A call site always calls the same C function, so the answer is cached by
 * site. */
#include "inspector/recorder/arch/unwind.h"
#include "inspector/recorder/ocaml/install.h"
#include "inspector/recorder/tracking/ocaml/host.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

enum { MAX_C_FRAMES = 32, CACHE_SLOTS = 4096, ANSWER_SHIFT = 60 };
_Static_assert(OCAML_PRIMITIVE_COUNT < 1 << (64 - ANSWER_SHIFT), "an answer must fit");

static uintptr_t addresses[OCAML_PRIMITIVE_COUNT];
static uintptr_t interpreter, glue_start, glue_end;

/* Each entry is a call site's frame, with the answer in its top bits. */
static uint64_t cache[CACHE_SLOTS];

struct search {
    uintptr_t ocaml_pc;
    size_t depth;
    uint64_t answer; /* an index plus one, or 0 */
    bool is_outermost;
};

static bool visit_frame(const struct unwind_frame *frame, void *context)
{
    struct search *search = context;
    uintptr_t pc = frame->pc;
    uintptr_t function = (uintptr_t)frame->function;
    if (pc == search->ocaml_pc || (function && function == interpreter) ||
        (pc >= glue_start && pc < glue_end) || ++search->depth > MAX_C_FRAMES)
        return false;
    search->is_outermost = false;
    for (size_t i = 0; i < OCAML_PRIMITIVE_COUNT; i++) {
        if (function && function == addresses[i]) {
            search->answer = i + 1;
            search->is_outermost = true;
        }
    }
    return true;
}

void primitive_init(void)
{
    for (size_t i = 0; i < OCAML_PRIMITIVE_COUNT; i++) {
        if (ocaml.version->has_domains || !ocaml_primitives[i].needs_domains)
            addresses[i] = (uintptr_t)host_symbol(ocaml_primitives[i].symbol);
    }
    interpreter = (uintptr_t)host_symbol(ocaml.version->interpreter);
    glue_start = (uintptr_t)host_symbol("caml_system__code_begin");
    glue_end = (uintptr_t)host_symbol("caml_system__code_end");
}

/* Before OCaml 5, a primitive returns straight to OCaml code, with no glue between. */
static uintptr_t ocaml_return_address(void)
{
    if (!ocaml.is_native || ocaml.version->has_domains)
        return 0;
    return host_read_word(runtime_state(), STATE4_LAST_RETURN_ADDRESS);
}

const struct ocaml_primitive *ocaml_host_find_primitive(const struct captured_stack *stack,
                                                        bool ignore_cache)
{
    uint64_t site = stack->count ? stack->frames[0] : 0;
    bool is_one_site = site && ocaml_frame_kind(site) != OCAML_FRAME_LOADED_BYTECODE;
    uint64_t *slot = &cache[ring_mix(0, site) % CACHE_SLOTS];
    uint64_t entry = __atomic_load_n(slot, __ATOMIC_RELAXED);
    uint64_t answer = entry >> ANSWER_SHIFT;
    if (!is_one_site || (entry ^ answer << ANSWER_SHIFT) != site || (ignore_cache && !answer)) {
        struct search search = {.ocaml_pc = ocaml_return_address()};
        unwind(visit_frame, &search);
        answer = search.answer;
        /* A C stub that called a primitive this time may not do so next time. */
        bool is_lasting = is_one_site && (!answer || search.is_outermost);
        __atomic_store_n(slot, is_lasting ? site | answer << ANSWER_SHIFT : 0, __ATOMIC_RELAXED);
    }
    return answer ? &ocaml_primitives[answer - 1] : NULL;
}
