#include "core_reader/program.h"

#include "core_reader/progress.h"
#include "core_reader/runtime.h"

#include <errno.h>
#include <sys/stat.h>

static const struct runtime *const runtimes[] = {&ocaml_runtime, &ruby_runtime, &boehm_runtime};

const struct runtime *runtime_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (g_str_equal(runtimes[i]->name, name))
            return runtimes[i];
    }
    return NULL;
}

struct error *recorded_file_check(const struct recorded_file *file)
{
    struct stat status;
    if (stat(file->path, &status) != 0)
        return error_new("cannot find %s: %s.", file->path, g_strerror(errno));
    int64_t modified_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    if (status.st_size != file->size || modified_ns != file->modified_ns)
        return error_new("%s has changed since the program started.", file->path);
    return NULL;
}

static struct error *no_runtime(struct target *target)
{
    const struct target_info *info = target_info(target);
    return error_advise(
        error_new("%s (%s) has no runtime that gcwhy knows.", info->name, info->executable),
        "gcwhy reads programs that use OCaml, Ruby or Boehm's libgc. If this one is a wrapper, "
        "give the process that it started. If OCaml or Ruby is linked statically, it needs its "
        "symbols.");
}

struct error *program_open(struct target *target, struct program **program)
{
    *program = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        TRY(runtimes[i]->open(target, program));
        if (!*program)
            continue;
        const struct target_info *info = target_info(target);
        (*program)->target = target;
        (*program)->runtime = runtimes[i];
        (*program)->process.pid = info->pid;
        (*program)->process.parent_pid = info->parent_pid;
        (*program)->process.command = intern_text(info->command);
        (*program)->process.runtime = runtimes[i]->name;
        if (runtimes[i]->obstacles)
            (*program)->obstacles = *runtimes[i]->obstacles;
        return NULL;
    }
    return no_runtime(target);
}

void program_destroy(struct program *program)
{
    program->runtime->close(program);
}

static bool is_good_moment(void *context)
{
    struct program *program = context;
    return program->runtime->is_settled(program);
}

struct error *program_capture(struct program *program)
{
    target_load_symbols(program->target); /* before the stop */
    return target_capture(program->target, is_good_moment, program);
}

struct error *program_snapshot(struct program *program, unsigned parts, struct snapshot **snapshot)
{
    CLEANUP(snapshot) struct snapshot *taken = snapshot_create();
    struct target *target = program->target;
    bool has_heap = parts & SNAPSHOT_HEAP;
    target_load_symbols(target);
    TRY(has_heap ? program_capture(program) : target_stop(target));
    const struct target_info *info = target_info(target);
    taken->parts = parts | (has_heap ? SNAPSHOT_COUNTERS : 0);
    taken->taken_at = info->is_running && !has_heap ? g_get_real_time() * 1000 : info->taken_at;
    struct error *error = program->runtime->read(program, taken->parts, taken);
    target_resume(target);
    TRY(error);
    /* An interruption may have passed for an omission. */
    TRY(progress_report(NULL, 0, 0));
    taken->resident_size = has_heap ? target_resident_size(target) : -1;
    *snapshot = g_steal_pointer(&taken);
    return NULL;
}

struct error *program_show(struct program *program, struct shown_value *value)
{
    TRY(program_capture(program));
    return program->runtime->show(program, value);
}
