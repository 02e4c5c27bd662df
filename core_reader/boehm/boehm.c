/* The operations of struct runtime for programs that use libgc. */
#include "core_reader/boehm/advisor.h"
#include "core_reader/boehm/debugger_ops.h"
#include "core_reader/boehm/stacks.h"
#include "core_reader/hosts/host.h"
#include "core_reader/model/runtime.h"
#include "core_reader/native/frames.h"
#include "core_reader/target/instructions.h"

struct boehm {
    struct program program; /* first, so that the two convert */
    struct gc gc;
};

/* Reads the constant that GC_get_version returns; 0 if that function is not found. */
static unsigned read_version(struct target *target)
{
    g_autoptr(GArray) code = instructions_of(target, "GC_get_version");
    uint32_t version = 0;
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        if (each->operation == OP_CONSTANT)
            version = (uint32_t)each->constant;
        if (each->operation == OP_RETURN)
            break;
    }
    return version;
}

/* Without symbols, the layout gives only the major and minor version. */
static struct error *boehm_open(struct target *target, struct program **program)
{
    address top_index = gc_find_top_index(target);
    unsigned version = read_version(target);
    struct symbol function = {.start = top_index};
    if (!top_index && !(version && target_symbol(target, "GC_gcollect", &function)))
        return NULL;
    g_autofree char *text =
        g_strdup_printf("%u.%u.%u", version >> 16, (uint8_t)(version >> 8), (uint8_t)version);
    if (!version) {
        struct gc gc;
        TRY(gc_locate(target, &gc));
        version = gc.layout->series << 8;
        g_strlcpy(text, gc.layout->series == BOEHM_8_0 ? "8.0" : "8.2", strlen(text) + 1);
    }
    if (!boehm_is_supported(version))
        return error_advise(error_new("%s has libgc %s, whose layout gcwhy does not know.",
                                      target_info(target)->name, text),
                            "Run the program with libgc " BOEHM_SUPPORTED_VERSIONS ".");
    target_request_debug_file(target, 0); /* for frames and types; ask before any stop */
    struct boehm *boehm = g_new0(struct boehm, 1);
    boehm->program.process.runtime_version = intern_bytes(text);
    boehm->program.process.mode = BOEHM_MODE;
    boehm->program.unsupported_options = boehm_unsupported_options(
        version, is_libgc_file(target_module_path(target, function.start) ?: ""));
    boehm_read_stop_signals(target, boehm->program.stop_signals);
    *program = &boehm->program;
    return NULL;
}

static void boehm_close(struct program *program)
{
    g_free(program);
}

static struct gc *gc_of(struct program *program)
{
    return &((struct boehm *)program)->gc;
}

static struct error *boehm_read(struct program *program, unsigned parts, struct snapshot *snapshot)
{
    struct gc *gc = gc_of(program);
    struct error *error = gc_locate(program->target, gc);
    if (error) {
        snapshot_warn_all(snapshot, error);
        return NULL;
    }
    if (parts & SNAPSHOT_COUNTERS) {
        boehm_read_counters(gc, snapshot);
        boehm_read_settings(gc, snapshot);
    }
    if (parts & SNAPSHOT_STACKS)
        boehm_read_stacks(gc, snapshot);
    if (parts & SNAPSHOT_FIBERS)
        boehm_read_fibers(gc, snapshot);
    if (parts & SNAPSHOT_HEAP)
        snapshot_warn(snapshot, SNAPSHOT_HEAP, boehm_read_heap(gc, snapshot));
    return NULL;
}

struct error *boehm_gc_at_stop(struct program *program, const struct gc **gc)
{
    *gc = gc_of(program);
    if ((*gc)->valid_offsets)
        return NULL;
    TRY(target_refresh(program->target));
    return gc_locate(program->target, gc_of(program));
}

/* The heap can be read at any time, but complete marks make the answer more precise. */
static bool boehm_is_settled(struct program *program)
{
    struct gc *gc = gc_of(program);
    return (!gc->valid_offsets && !succeeded(gc_locate(program->target, gc))) || !gc_is_marking(gc);
}

static address boehm_spare_stack(struct program *program, const struct thread *thread,
                                 const GArray *frames)
{
    return may_hold_lock(program->target, frames) ? 0 : thread->registers.sp;
}

static struct error *boehm_show(struct program *program, struct printed_value *value)
{
    TRY(gc_locate(program->target, gc_of(program)));
    return boehm_print_value(gc_of(program), value);
}

/* Called only after the heap has been read, so libgc's state is located. */
static struct error *boehm_read_string(struct program *program, address object, size_t limit,
                                       GString *text, int64_t *length)
{
    boehm_read_text(gc_of(program), object, limit, text, length);
    return NULL;
}

/* Naming native frames needs no state besides the target. */
static struct error *boehm_namer_create(struct target *target,
                                        const struct process *process G_GNUC_UNUSED,
                                        const struct recorded_file *script G_GNUC_UNUSED,
                                        void **namer)
{
    *namer = target;
    return NULL;
}

static void boehm_namer_destroy(void *namer G_GNUC_UNUSED)
{
}

static struct error *boehm_name_frame(void *namer, uint64_t word, GArray *frames)
{
    native_frames_append(namer, word, true, frames);
    return NULL;
}

const struct runtime boehm_runtime = {
    .name = "boehm",
    .marker = "GC_gcollect",
    .has_recorder = true,
    .debugger_ops = &boehm_debugger_ops,
    .advisor = &boehm_advisor,
    .open = boehm_open,
    .close = boehm_close,
    .read = boehm_read,
    .is_settled = boehm_is_settled,
    .spare_stack = boehm_spare_stack,
    .can_activate = boehm_is_settled,
    .show = boehm_show,
    .read_string = boehm_read_string,
    .sources = {.is_dependency = hosts_is_dependency,
                .project_file = HOSTS_PROJECT_FILE,
                .display_name = hosts_display_name},
    .namer_create = boehm_namer_create,
    .namer_destroy = boehm_namer_destroy,
    .name_frame = boehm_name_frame,
    .is_collector_frame = is_collector_frame,
    .name_entry = name_entry,
};
