#include "inspector/process/snapshot_job.h"

#include "core_reader/model/sampled_objects.h"
#include "inspector/analysis/analysis.h"
#include "inspector/process/database_file.h"
#include "sql/statement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MS_PER_S = 1000 };

struct snapshot_job {
    pid_t pid;
    int error_pipe; /* a pipe, on which the job writes the text of its error */
};

/* A program that waits at its exit waits until all copies of its connection are closed. */
static void close_sockets(void)
{
    g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        int descriptor = (int)g_ascii_strtoll(name, NULL, 10);
        struct stat status;
        if (descriptor > STDERR_FILENO && fstat(descriptor, &status) == 0 &&
            S_ISSOCK(status.st_mode))
            close(descriptor);
    }
}

void offer_self_to_oom_killer(void)
{
    enum { FIRST_TO_BE_KILLED = 1000 };
    int setting = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(setting, "%d", FIRST_TO_BE_KILLED);
    close(setting);
}

static struct error *write_heap(struct program *program, struct history_reader *reader,
                                struct database *database, int64_t process_id)
{
    CLEANUP(snapshot) struct snapshot *snapshot = NULL;
    TRY(program_snapshot(program, SNAPSHOT_COUNTERS | SNAPSHOT_ALL_STACKS | SNAPSHOT_WHOLE_HEAP,
                         &snapshot));
    if (!snapshot->heap && snapshot->warnings->len > 0)
        return error_new(
            "%s",
            g_array_index(snapshot->warnings, struct warning, snapshot->warnings->len - 1).message);
    sampled_objects_add(snapshot, program, reader);
    if (snapshot->heap)
        TRY(analyse_snapshot(snapshot));
    return database_add_snapshot(database, process_id, snapshot);
}

/* The job starts just after the recording had the write lock, and takes that lock before the long
 * analysis. So it hardly ever has to wait, which it could not tell the user about. */
static struct error *lock_and_write(struct program *program, struct history_reader *reader,
                                    struct database *database, const char *path, int64_t process_id)
{
    bool has_lock = false;
    TRY(database_begin_write(database, LOCK_WAIT_S * MS_PER_S, &has_lock));
    if (!has_lock)
        return locked_out_error(path);
    return statement_end_transaction(database, write_heap(program, reader, database, process_id));
}

static _Noreturn void work(struct program *program, struct history_reader *reader, const char *path,
                           int64_t process_id, int error_pipe)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_sockets();
    offer_self_to_oom_killer();
    struct database *database = NULL;
    struct error *error = database_reopen(path, &database);
    error = error ?: lock_and_write(program, reader, database, path, process_id);
    g_clear_pointer(&database, database_close_for_fork);
    if (error)
        dprintf(error_pipe, "%.*s", PIPE_BUF - 1, error_to_text(error));
    _exit(EXIT_SUCCESS);
}

struct error *snapshot_job_start(struct program *captured, struct history_reader *reader,
                                 const char *path, int64_t process_id, struct snapshot_job **job)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_new("cannot open a pipe: %s.", g_strerror(errno));
    pid_t pid = fork();
    if (pid == 0)
        work(captured, reader, path, process_id, ends[1]);
    struct error *error =
        pid < 0 ? error_new("cannot start a process: %s.", g_strerror(errno)) : NULL;
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        *job = g_memdup2(&(struct snapshot_job){pid, ends[0]}, sizeof **job);
    return error;
}

bool snapshot_job_has_ended(struct snapshot_job *job, struct error **error)
{
    int status = 0;
    if (waitpid(job->pid, &status, WNOHANG) == 0)
        return false;
    char text[PIPE_BUF] = "";
    *error = NULL;
    if (read(job->error_pipe, text, sizeof text - 1) > 0)
        *error = error_new("%s", text);
    else if (status != 0)
        *error = error_advise(error_new("the process that wrote it was killed."),
                              "Memory may have run out.");
    close(job->error_pipe);
    g_free(job);
    return true;
}
