/* Implements struct runtime for Ruby (MRI): detects its version, and reads a snapshot. */
#include "core_reader/model/runtime.h"
#include "core_reader/ruby/advisor.h"
#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/dump.h"
#include "core_reader/ruby/reader.h"
#include "core_reader/ruby/source_files.h"
#include "core_reader/ruby/threads.h"
#include "core_reader/ruby/values.h"

static struct error *ruby_open(struct target *target, struct program **program)
{
    struct symbol series_symbol;
    struct symbol version_symbol;
    if (!target_symbol(target, "ruby_api_version", &series_symbol) ||
        !target_symbol(target, "ruby_version", &version_symbol))
        return NULL;
    int series[2];
    g_autofree char *version = NULL;
    TRY(target_read(target, series_symbol.start, series, sizeof series));
    TRY(target_read_string(target, version_symbol.start, version_symbol.size, &version));
    const struct ruby_layout *layout = ruby_layout_of(series[0], series[1]);
    if (!layout)
        return error_advise(error_new("%s runs Ruby %s, whose layout gcwhy does not know.",
                                      target_info(target)->name, intern_text(version)),
                            "Run the program on one of Ruby " RUBY_SUPPORTED_VERSIONS ".");
    struct ruby_program *ruby = g_new0(struct ruby_program, 1);
    ruby->layout = layout;
    ruby->program.process.runtime_version = intern_text(version);
    ruby->program.process.mode = RUBY_MODE;
    *program = &ruby->program;
    return NULL;
}

static void ruby_close(struct program *program)
{
    g_free(program);
}

static struct error *ruby_read(struct program *program, unsigned parts, struct snapshot *snapshot)
{
    CLEANUP(vm) struct vm *vm = NULL;
    struct error *error = ruby_open_vm(program, &vm);
    if (error) {
        /* Ruby frees its VM before it exits, but the recorded history can still be read. */
        snapshot_warn_all(snapshot, error);
        return NULL;
    }
    if (parts & SNAPSHOT_COUNTERS) {
        snapshot_warn(snapshot, SNAPSHOT_COUNTERS, ruby_read_counters(vm, snapshot));
        snapshot_warn(snapshot, SNAPSHOT_COUNTERS, ruby_read_settings(vm, snapshot));
    }
    if (parts & SNAPSHOT_STACKS)
        read_backtraces(vm, snapshot);
    if (parts & SNAPSHOT_HEAP)
        snapshot_warn(snapshot, SNAPSHOT_HEAP, ruby_read_heap(vm, snapshot));
    return NULL;
}

static bool ruby_is_settled(struct program *program)
{
    CLEANUP(vm) struct vm *vm = NULL;
    return succeeded(ruby_open_vm(program, &vm)) && !space_has(vm, SPACE_IS_COLLECTING);
}

/* The execution contexts of the main Ractor's threads. */
static struct error *ruby_activation_words(struct program *program, GArray *words)
{
    CLEANUP(vm) struct vm *vm = NULL;
    TRY(ruby_open_vm(program, &vm));
    g_autoptr(GArray) threads = threads_list(vm);
    for (size_t i = 0; i < threads->len; i++) {
        const struct ruby_thread *thread = &g_array_index(threads, struct ruby_thread, i);
        if (thread->ractor == g_array_index(threads, struct ruby_thread, 0).ractor)
            g_array_append_val(words, thread->context);
    }
    return vm_take_failure(vm);
}

/* The recorder notices only the Ractors that start after it was loaded. */
static const char *ruby_why_not_sampled(struct program *program)
{
    CLEANUP(vm) struct vm *vm = NULL;
    if (!succeeded(ruby_open_vm(program, &vm)) || vm->layout->ractors == RACTORS_SHARE_HOOKS)
        return NULL;
    bool has_ractors = (uint32_t)vm_peek_word(vm, vm->at + VM_RACTOR_COUNT) > 1;
    return has_ractors ? "it has started a Ractor" : NULL;
}

/* Reading a string needs only the layout, so the VM is not located. */
static struct error *ruby_read_string(struct program *program, address object, size_t limit,
                                      GString *text, int64_t *length)
{
    struct vm vm = {.target = program->target, .layout = ((struct ruby_program *)program)->layout};
    struct object string = object_at(&vm, object);
    if (type_of(&string) == T_STRING)
        *length = (int64_t)string_read(&vm, &string, limit, text);
    return vm_take_failure(&vm);
}

static bool ruby_is_module(const char *type)
{
    return g_str_equal(type, "Class") || g_str_equal(type, "Module");
}

const struct runtime ruby_runtime = {
    .name = "ruby",
    .marker = "ruby_api_version",
    .has_recorder = true,
    .unsupported_options = &RUBY_UNSUPPORTED_OPTIONS,
    .debugger_ops = &ruby_debugger_ops,
    .advisor = &ruby_advisor,
    .open = ruby_open,
    .close = ruby_close,
    .read = ruby_read,
    .is_settled = ruby_is_settled,
    .activation_words = ruby_activation_words,
    .why_not_sampled = ruby_why_not_sampled,
    .show = ruby_print_value,
    .read_string = ruby_read_string,
    .is_module = ruby_is_module,
    .open_dump = ruby_open_dump,
    .dump_note = RUBY_DUMP_NOTE,
    .sources = {.is_dependency = ruby_is_dependency,
                .is_launcher = ruby_is_launcher,
                .project_file = RUBY_PROJECT_FILE,
                .stable_name = ruby_template_name,
                .enclosing_function = ruby_enclosing_function,
                .add_implied_frames = ruby_add_action_frame},
};
