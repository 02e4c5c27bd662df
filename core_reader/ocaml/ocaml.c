#include "core_reader/ocaml/ocaml.h"

#include "core_reader/model/runtime.h"
#include "core_reader/ocaml/advisor.h"
#include "core_reader/ocaml/containers.h"
#include "core_reader/ocaml/dwarf_layout.h"
#include "core_reader/ocaml/libraries.h"
#include "core_reader/ocaml/namer.h"
#include "core_reader/ocaml/snapshot.h"
#include "core_reader/ocaml/typed_modules.h"
#include "core_reader/ocaml/types.h"
#include "core_reader/target/instructions.h"

enum { MAX_CODE_SEGMENTS = 1 << 20 };

static bool defines(void *target, const char *name)
{
    struct symbol symbol;
    return target_symbol(target, name, &symbol) || target_thread_local(target, name, &(int64_t){0});
}

static struct error *find_native_code(struct ocaml *ocaml)
{
    struct target *target = ocaml->target;
    TRY(ocaml_symbol(target, "caml_system__code_begin", &ocaml->system_code.start));
    TRY(ocaml_symbol(target, "caml_system__code_end", &ocaml->system_code.end));
    address table;
    TRY(ocaml_symbol(target, "caml_code_segments", &table));
    g_array_set_size(ocaml->code, 0);
    for (size_t i = 0; i < MAX_CODE_SEGMENTS; i++) {
        struct range segment;
        TRY(target_read(target, table + i * sizeof segment, &segment, sizeof segment));
        if (!segment.start)
            break;
        g_array_append_val(ocaml->code, segment);
    }
    range_sort(ocaml->code);

    /* In a runtime built with frame pointers, caml_c_call begins by pushing one, and each OCaml
     * stack has one more word before its first frame. */
    address c_call;
    struct instruction first = {0};
    TRY(ocaml_symbol(target, "caml_c_call", &c_call));
    instruction_at(target, c_call, &first);
    bool has_frame_pointers =
        target_arch(target)->ocaml.saves_frame_pointer ||
        (first.operation == OP_PUSH && first.reg == target_arch(target)->frame_pointer);
    ocaml->first_frame_offset = has_frame_pointers ? 2 * WORD : WORD;
    return NULL;
}

static struct error *find_bytecode(struct ocaml *ocaml)
{
    struct symbol interpreter;
    if (target_symbol(ocaml->target, ocaml->version->interpreter, &interpreter))
        ocaml->interpreter =
            (struct range){interpreter.start, interpreter.start + interpreter.size};
    uint64_t size;
    TRY(ocaml_global(ocaml->target, "caml_start_code", &ocaml->bytecode.start));
    TRY(ocaml_global(ocaml->target, "caml_code_size", &size));
    ocaml->bytecode.end = ocaml->bytecode.start + size;
    return NULL;
}

struct error *ocaml_find_code(struct ocaml *ocaml)
{
    if (!ocaml->is_native)
        return find_bytecode(ocaml);
    bool is_known =
        ocaml->code->len > 0 &&
        target_mapping_at(ocaml->target, g_array_index(ocaml->code, struct range, 0).start);
    return is_known ? NULL : find_native_code(ocaml);
}

static void ocaml_close(struct program *program)
{
    struct ocaml *ocaml = (struct ocaml *)program;
    namer_destroy(ocaml->namer);
    g_clear_pointer(&ocaml->typed_modules, typed_modules_destroy);
    g_array_unref(ocaml->code);
    g_free(ocaml);
}

static struct error *unknown_layout(struct target *target, const char *name, struct error *reason)
{
    return error_advise(error_context(reason, "%s runs OCaml %s, whose layout gcwhy does not know",
                                      target_info(target)->name, name),
                        "Build the program with one of OCaml " OCAML_SUPPORTED_VERSIONS ".");
}

static struct range range_of_version_string(struct target *target, bool is_native)
{
    struct symbol first;
    struct symbol last;
    if (!target_symbol(target, is_native ? SYS_DATA_BEGIN : RUNTIME_CONSTANT, &first))
        return (struct range){0};
    if (is_native)
        return (struct range){first.start,
                              target_symbol(target, SYS_DATA_END, &last) ? last.start : 0};
    const struct mapping *constants = target_mapping_at(target, first.start);
    return constants ? (struct range){constants->start, constants->end} : (struct range){0};
}

static bool is_newer_release(struct target *target)
{
    bool is_native = defines(target, "caml_frametable");
    struct range range = range_of_version_string(target, is_native);
    const void *data = NULL;
    return range.start < range.end &&
           succeeded(target_view(target, range.start, range.end - range.start, &data)) &&
           ocaml_names_newer_release(data, range.end - range.start, is_native);
}

/* DWARF overrides the built-in layout, since a runtime may be patched or between releases. Leaves
 * version->name NULL if the target has no OCaml. */
static struct error *find_version(struct target *target, struct ocaml_version *version)
{
    const char *unsupported;
    const struct ocaml_version *known = ocaml_detect(defines, target, &unsupported);
    if (unsupported)
        return unknown_layout(target, unsupported, error_new("it is older than 4.13."));
    if (!known)
        return NULL;
    *version = *known;
    bool is_newer = known->has_domains && is_newer_release(target);
    if (!is_newer && !(known->has_domains && has_dwarf_layout(target)))
        return NULL;
    const char *name = is_newer ? OCAML_NEWER : known->name;
    version->is_untested = is_newer;
    struct error *error = dwarf_layout_read(target, version);
    if (error)
        return unknown_layout(target, name, error);
    version->is_untested =
        is_newer || memcmp(&known->state, &version->state, sizeof known->state) != 0;
    g_autofree char *marked = g_strconcat(name, version->is_untested ? ", untested" : "", NULL);
    version->name = intern_bytes(marked);
    return NULL;
}

static struct error *ocaml_open(struct target *target, struct program **program)
{
    struct ocaml_version found = {0};
    TRY(find_version(target, &found));
    if (!found.name)
        return NULL;

    struct ocaml *ocaml = g_new0(struct ocaml, 1);
    ocaml->target = target;
    ocaml->own_version = found;
    const struct ocaml_version *version = ocaml->version = &ocaml->own_version;
    if (version->is_untested)
        ocaml->program.untested_note =
            "gcwhy is untested on this OCaml. It took the layout from the "
            "runtime's DWARF, and checks the heap against the runtime's counts.";
    ocaml->is_native = defines(target, "caml_frametable");
    ocaml->namer = namer_create(target, version, NULL);
    ocaml->code = g_array_new(false, false, sizeof(struct range));
    ocaml->program.unsupported_options = ocaml_unsupported_options(version);
    ocaml->program.process.runtime_version = version->name;
    ocaml->program.process.mode = ocaml->is_native ? "native" : "bytecode";
    struct error *error = ocaml->is_native ? find_native_code(ocaml) : NULL;
    if (error)
        ocaml_close(&ocaml->program);
    else
        *program = &ocaml->program;
    return error;
}

static struct error *ocaml_read(struct program *program, unsigned parts, struct snapshot *snapshot)
{
    CLEANUP(mutators) struct mutators *mutators = NULL;
    TRY(mutators_read((struct ocaml *)program, &mutators));
    if (parts & SNAPSHOT_COUNTERS) {
        snapshot_warn(snapshot, SNAPSHOT_COUNTERS, read_counters(mutators, snapshot));
        snapshot_warn(snapshot, SNAPSHOT_COUNTERS, read_settings(mutators, snapshot));
    }
    if (parts & SNAPSHOT_STACKS)
        read_stacks(mutators, snapshot);
    if (parts & SNAPSHOT_HEAP)
        snapshot_warn(snapshot, SNAPSHOT_HEAP, read_heap(mutators, snapshot));
    return NULL;
}

static bool ocaml_is_settled(struct program *program)
{
    CLEANUP(mutators) struct mutators *mutators = NULL;
    if (!succeeded(mutators_read((struct ocaml *)program, &mutators)))
        return false;
    for (size_t i = 0; i < mutators->threads->len; i++) {
        if (thread_at(mutators, i)->context.is_unknown)
            return false;
    }
    return mutators->phase == NOT_COLLECTING && !mutators->lacks_domains;
}

/* Busy domains are hardly ever all outside the collector, so in OCaml 5 the recorder waits. */
static bool ocaml_can_activate(struct program *program)
{
    return ((struct ocaml *)program)->version->has_domains || ocaml_is_settled(program);
}

/* OCaml 5 code runs on a fiber, which has no spare room. The C stack is unused meanwhile. */
static address ocaml_spare_stack(struct program *program, const struct thread *thread,
                                 const GArray *frames G_GNUC_UNUSED)
{
    const struct ocaml *ocaml = (struct ocaml *)program;
    const struct registers *registers = &thread->registers;
    if (range_holds(ocaml->system_code, registers->pc))
        return 0;
    if (!ocaml->version->has_domains || !is_ocaml_code(ocaml, registers->pc))
        return registers->sp;
    address state = registers->by_number[target_arch(ocaml->target)->ocaml.domain_state];
    address c_stack = target_peek_word(ocaml->target, state + ocaml->version->state.c_stack);
    /* During a [@@noalloc] C call, the thread is on the C stack already. */
    const struct mapping *stack = target_mapping_at(ocaml->target, c_stack);
    return stack == target_mapping_at(ocaml->target, registers->sp) ? MIN(c_stack, registers->sp)
                                                                    : c_stack;
}

static struct error *ocaml_namer_create(struct target *target, const struct process *process,
                                        const struct recorded_file *script, void **namer)
{
    const struct ocaml_version *version = ocaml_version_named(process->runtime_version);
    if (!version)
        return error_advise(
            error_new("the recorded history is from OCaml %s, which this gcwhy does not know.",
                      process->runtime_version),
            "Read it with the gcwhy that recorded it, or a later one.");
    *namer = namer_create(target, version, script);
    return NULL;
}

const struct runtime ocaml_runtime = {
    .name = "ocaml",
    .marker = "caml_minor_collection",
    .has_recorder = true,
    .debugger_ops = &ocaml_debugger_ops,
    .advisor = &ocaml_advisor,
    .open = ocaml_open,
    .close = ocaml_close,
    .read = ocaml_read,
    .is_settled = ocaml_is_settled,
    .spare_stack = ocaml_spare_stack,
    .can_activate = ocaml_can_activate,
    .show = ocaml_show,
    .show_named = ocaml_show_named,
    .read_string = ocaml_read_string,
    .sources = {.is_dependency = ocaml_is_vendored,
                .has_library_name = ocaml_has_library_name,
                .enclosing_function = ocaml_enclosing_function},
    .origin_of = ocaml_origin_of,
    .is_inside_container = ocaml_is_inside_container,
    .naming_of = type_naming_of,
    .names_note =
        "To see the names of OCaml values and types, compile with -bin-annot (or `dune build "
        "@default @check`), and pass --build DIR to the command that reads the core or process.",
    .namer_create = ocaml_namer_create,
    .namer_destroy = namer_destroy,
    .namer_preload = namer_preload,
    .name_frame = namer_add_frame,
};
