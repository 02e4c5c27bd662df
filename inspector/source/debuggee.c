#include "inspector/source/debuggee.h"

#include "core_reader/model/sampled_objects.h"
#include "inspector/analysis/analysis.h"

void gcwhy_debuggee_clear(struct debuggee *debuggee)
{
    g_clear_pointer(&debuggee->snapshot, snapshot_destroy);
    g_clear_pointer(&debuggee->program, program_destroy);
    g_clear_pointer(&debuggee->target, target_destroy);
}

struct error *debuggee_open_target(const struct debugger_session *session,
                                   struct file_options files, struct target **target)
{
    files.sysroot = files.sysroot ?: session->sysroot;
    if (session->inferior)
        return target_open_debugger(session->inferior, &files, target);
    files.executable = files.executable ?: session->executable;
    if (session->core_path)
        return target_open_core(session->core_path, &files, target);
    return error_advise(error_new("there is no process or core to read."),
                        "Use `gc-record` and then `run`, or `attach` or `core-file`.");
}

struct error *debuggee_program(const struct debugger_session *session, struct program **program)
{
    struct debuggee *debuggee = session->debuggee;
    if (!debuggee->target)
        TRY(debuggee_open_target(session, (struct file_options){0}, &debuggee->target));
    if (!debuggee->program)
        TRY(program_open(debuggee->target, &debuggee->program));
    *program = debuggee->program;
    return NULL;
}

struct error *debuggee_snapshot(const struct debugger_session *session,
                                const struct snapshot **snapshot)
{
    struct debuggee *debuggee = session->debuggee;
    struct program *program = NULL;
    TRY(debuggee_program(session, &program));
    if (!debuggee->snapshot) {
        CLEANUP(snapshot) struct snapshot *taken = NULL;
        TRY(program_snapshot(
            program, SNAPSHOT_ALL_STACKS | SNAPSHOT_WHOLE_HEAP | SNAPSHOT_PROGRAM_DATA, &taken));
        sampled_objects_add(taken, program, NULL);
        if (taken->heap)
            TRY(analyse_snapshot(taken));
        debuggee->snapshot = g_steal_pointer(&taken);
    }
    if (debuggee->snapshot->heap)
        heap_clear_flags(debuggee->snapshot->heap, OBJECT_MARK | OBJECT_SECOND_MARK);
    *snapshot = debuggee->snapshot;
    return NULL;
}
