#include "core_reader/target/procfs.h"

#include "core_reader/arch/arch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DECIMAL = 10, HEXADECIMAL = 16, READ_SIZE = 16384 };
enum { YAMA_OFF, YAMA_DESCENDANTS_ONLY, YAMA_ROOT_ONLY, YAMA_NOBODY };

int procfs_open(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

GString *procfs_read(pid_t pid, const char *name)
{
    int descriptor = procfs_open(pid, name);
    if (descriptor < 0)
        return NULL;
    GString *content = g_string_new(NULL);
    char piece[READ_SIZE];
    ssize_t count = 0;
    while ((count = TEMP_FAILURE_RETRY(read(descriptor, piece, sizeof piece))) > 0)
        g_string_append_len(content, piece, count);
    close(descriptor);
    if (count == 0)
        return content;
    g_string_free(content, true);
    return NULL;
}

const char *procfs_join_arguments(GString *command)
{
    for (size_t i = 0; i < command->len; i++)
        if (command->str[i] == '\0')
            command->str[i] = ' ';
    return g_strchomp(command->str);
}

/* What follows a label, such as "\nPPid:\t"; empty if it is not there. */
static const char *field(const GString *status, const char *label)
{
    const char *line = strstr(status->str, label);
    return line ? line + strlen(label) : "";
}

static int64_t size_field(const GString *text, const char *label)
{
    return strtoll(field(text, label), NULL, DECIMAL) * 1024;
}

static uint64_t signal_field(const GString *text, const char *label)
{
    return strtoull(field(text, label), NULL, HEXADECIMAL);
}

int64_t procfs_shared_size(pid_t pid)
{
    g_autoptr(GString) text = procfs_read(pid, "smaps_rollup");
    return text ? size_field(text, "\nShared_Clean:") + size_field(text, "\nShared_Dirty:") : -1;
}

bool procfs_status(pid_t thread, struct task_status *status)
{
    g_autoptr(GString) text = procfs_read(thread, "status");
    if (!text)
        return false;
    const char *after_real_user = strchrnul(field(text, "\nUid:\t"), '\t');
    *status = (struct task_status){
        .state = *field(text, "\nState:\t"),
        .process = (pid_t)strtol(field(text, "\nTgid:\t"), NULL, DECIMAL),
        .parent = (pid_t)strtol(field(text, "\nPPid:\t"), NULL, DECIMAL),
        .tracer = (pid_t)strtol(field(text, "\nTracerPid:\t"), NULL, DECIMAL),
        .user = (uid_t)strtoul(after_real_user, NULL, DECIMAL),
        .resident_size = size_field(text, "\nVmRSS:"),
        .peak_resident_size = size_field(text, "\nVmHWM:"),
        .resident_file_size = size_field(text, "\nRssFile:") + size_field(text, "\nRssShmem:"),
        .virtual_size = (uint64_t)size_field(text, "\nVmSize:"),
        .data_size = (uint64_t)size_field(text, "\nVmData:"),
        /* Linux counts them since 5.9, and before that only says whether there are any. */
        .seccomp_filters = (int)(strtol(field(text, "\nSeccomp_filters:\t"), NULL, DECIMAL)
                                     ?: strtol(field(text, "\nSeccomp:\t"), NULL, DECIMAL)),
        .caught_signals = signal_field(text, "\nSigCgt:"),
        .due_signals = (signal_field(text, "\nSigPnd:") | signal_field(text, "\nShdPnd:")) &
                       ~signal_field(text, "\nSigBlk:"),
        .has_shadow_stack =
            HOST_ARCH->shadow_stack_status && strstr(text->str, HOST_ARCH->shadow_stack_status),
        .has_memory = *field(text, "\nVmSize:\t") != '\0',
    };
    return true;
}

bool procfs_is_alive(pid_t thread)
{
    struct task_status status;
    return procfs_status(thread, &status) && status.has_memory;
}

GArray *procfs_threads(pid_t pid)
{
    GArray *threads = g_array_new(false, false, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        pid_t thread = (pid_t)strtol(name, NULL, DECIMAL);
        g_array_append_val(threads, thread);
    }
    return threads;
}

void procfs_add_children(pid_t pid, GArray *children)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (size_t i = 0; i < threads->len; i++) {
        g_autofree char *name =
            g_strdup_printf("task/%d/children", g_array_index(threads, pid_t, i));
        g_autoptr(GString) list = procfs_read(pid, name);
        char *rest = list ? list->str : "";
        for (pid_t child; (child = (pid_t)strtol(rest, &rest, DECIMAL));)
            g_array_append_val(children, child);
    }
}

bool procfs_waiting_call(pid_t thread, struct waiting_call *call)
{
    *call = (struct waiting_call){.number = -1};
    g_autoptr(GString) text = procfs_read(thread, "syscall");
    if (!text || !g_ascii_isdigit(text->str[0]))
        return false;
    char *rest = text->str;
    call->number = strtol(rest, &rest, DECIMAL);
    for (size_t i = 0; i < G_N_ELEMENTS(call->arguments); i++)
        call->arguments[i] = strtoull(rest, &rest, 0);
    call->sp = strtoull(rest, &rest, 0);
    call->pc = strtoull(rest, &rest, 0);
    return true;
}

static bool is_in_transfer(pid_t thread)
{
    struct waiting_call waiting;
    procfs_waiting_call(thread, &waiting);
    int64_t call = waiting.number;
    const uint64_t *arguments = waiting.arguments;
    return call == SYS_write || call == SYS_writev || call == SYS_sendto || call == SYS_sendmsg ||
           call == SYS_sendfile || (call == SYS_recvfrom && arguments[3] & MSG_WAITALL) ||
           (call == SYS_recvmsg && arguments[2] & MSG_WAITALL);
}

pid_t procfs_find_transfer(pid_t pid)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (size_t i = 0; i < threads->len; i++) {
        if (is_in_transfer(g_array_index(threads, pid_t, i)))
            return g_array_index(threads, pid_t, i);
    }
    return 0;
}

/* An open pagemap belongs to the current address space, and reads as empty once that is gone. */
int procfs_watch_memory(pid_t pid)
{
    return procfs_open(pid, "pagemap");
}

bool procfs_has_same_memory(int watch)
{
    uint64_t entry = 0;
    return pread(watch, &entry, sizeof entry, 0) != 0;
}

static long yama_scope(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL))
        return YAMA_OFF;
    return strtol(text, NULL, DECIMAL);
}

/* The kernel makes root the owner of an undumpable process's files in /proc. */
static bool is_undumpable(pid_t thread, uid_t user)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", thread);
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid != user;
}

struct error *procfs_explain_denial(pid_t thread)
{
    struct task_status status;
    if (!procfs_status(thread, &status))
        return error_new("process %d has ended.", thread);
    pid_t pid = status.process;
    bool is_root = geteuid() == 0;
    if (!is_root && status.user != geteuid())
        return error_advise(error_new("no permission to read process %d: it belongs to another "
                                      "user (uid %u).",
                                      pid, status.user),
                            "Run gcwhy as that user, or as root.");
    if (!is_root && is_undumpable(thread, status.user))
        return error_advise(error_new("no permission to read process %d: it changed its user or "
                                      "privileges, or made itself undumpable.",
                                      pid),
                            "Run gcwhy as root.");
    long scope = yama_scope();
    if (scope == YAMA_NOBODY || (scope != YAMA_OFF && !is_root))
        return error_advise(error_new("no permission to read process %d: Yama forbids it "
                                      "(kernel.yama.ptrace_scope is %ld).",
                                      pid, scope),
                            scope == YAMA_NOBODY
                                ? "Start the program under `gcwhy record`, or read a core of it."
                                : "Run gcwhy as root, or start the program under `gcwhy record`.");
    return error_advise(error_new("no permission to read process %d: gcwhy lacks CAP_SYS_PTRACE, "
                                  "or a security policy forbids it.",
                                  pid),
                        "Run gcwhy as root; a container also needs --cap-add=SYS_PTRACE.");
}
