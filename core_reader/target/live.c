#include "core_reader/target/live.h"

#include "core_reader/target/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { HEXADECIMAL = 16 };

static void live_destroy(void *state)
{
    struct live *live = state;
    if (live->auxv)
        g_string_free(live->auxv, true);
    g_clear_pointer(&live->copy, copy_destroy);
    process_memory_close(&live->memory);
    g_free(live->directory);
    g_clear_pointer(&live->uncopied_runs, g_array_unref);
    g_free(live);
}

struct error *live_has_ended(const struct target *target)
{
    return error_advise(error_new("%s has ended.", target->info.name),
                        "If it left a core file, give that instead.");
}

static bool choose_thread(struct target *target)
{
    struct live *live = target->state;
    g_autoptr(GArray) threads = procfs_threads(target->info.pid);
    for (size_t i = 0; i < threads->len; i++) {
        live->memory.thread = g_array_index(threads, pid_t, i);
        if (procfs_is_alive(live->memory.thread))
            return true;
    }
    return false;
}

static struct error *note_end(struct target *target)
{
    target->has_ended = true;
    return live_has_ended(target);
}

struct error *live_read_process(struct target *target, address from, void *buffer, size_t size)
{
    const struct live *live = target->state;
    for (size_t done = 0; done < size;) {
        address at = from + done;
        pid_t thread = live->memory.thread;
        ssize_t count = process_memory_read(&live->memory, at, (char *)buffer + done, size - done);
        if (count > 0)
            done += count;
        else if (count == 0 || errno == EFAULT)
            return error_new("%s has no memory at 0x%" PRIx64 ".", target->info.name, at);
        else if (errno == EPERM)
            return procfs_explain_denial(thread);
        else if (errno != ESRCH)
            return error_new("cannot read %s: %s.", target->info.name, g_strerror(errno));
        else if (!choose_thread(target) || live->memory.thread == thread)
            return note_end(target);
    }
    return NULL;
}

static const void *view(struct target *target, address from, size_t size)
{
    const struct live *live = target->state;
    size_t available = 0;
    const void *bytes = live->copy ? copy_find(live->copy, from, &available) : NULL;
    return available >= size ? bytes : NULL;
}

static struct error *read_live(struct target *target, address from, void *buffer, size_t size)
{
    const struct live *live = target->state;
    if (live->freeze && fits(from % SMALLEST_PAGE, size, SMALLEST_PAGE) &&
        target_read_cached(target, from, buffer, size))
        return NULL;
    if (!live->copy)
        return live_read_process(target, from, buffer, size);
    /* One block from malloc may span two mappings. */
    size_t available = 0;
    for (const void *bytes; (bytes = copy_find(live->copy, from, &available));) {
        size_t count = MIN(size, available);
        buffer = mempcpy(buffer, bytes, count);
        from += count;
        size -= count;
        if (size == 0)
            return NULL;
    }
    const struct mapping *mapping = target_mapping_at(target, from);
    if (!mapping || mapping->is_private_data)
        return error_new("the copy of %s has no memory at 0x%" PRIx64 ".", target->info.name, from);
    /* The process may have ended since, but its code is in its files. */
    const struct module *module = mapping->path ? target_module_at(target, from) : NULL;
    if (module && module->image && module_read(module, from, buffer, size, true) == size)
        return NULL;
    return live_read_process(target, from, buffer, size);
}

/* Bypasses read_live, which would try to open the module that is being checked. */
static bool read_without_files(struct target *target, address from, void *buffer, size_t size)
{
    return succeeded(live_read_process(target, from, buffer, size));
}

static struct error *read_proc_file(struct target *target, const char *name, GString **content)
{
    const struct live *live = target->state;
    *content = procfs_read(live->memory.thread, name);
    if (*content)
        return NULL;
    int reason = errno;
    if (!procfs_is_alive(live->memory.thread))
        return live_has_ended(target);
    if (reason == EACCES || reason == EPERM)
        return procfs_explain_denial(live->memory.thread);
    return error_new("cannot read /proc/%d/%s: %s.", live->memory.thread, name, g_strerror(reason));
}

static char *next_field(char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* "start-end permissions offset device inode path" */
static struct mapping parse_mapping(char *line)
{
    char *permissions = next_field(line);
    char *offset = next_field(permissions);
    char *dash = NULL;
    struct mapping mapping = {.start = strtoull(line, &dash, HEXADECIMAL)};
    mapping.end = *dash == '-' ? strtoull(dash + 1, NULL, HEXADECIMAL) : 0;
    mapping.file_offset = strtoull(offset, NULL, HEXADECIMAL);
    mapping.path = next_field(next_field(next_field(offset)));
    /* A collector may write-protect its heap, to see which pages change. */
    bool may_change =
        permissions[0] == 'r' && permissions[1] &&
        (permissions[1] == 'w' || !*mapping.path || g_str_equal(mapping.path, "[heap]"));
    mapping.is_private_data = may_change && permissions[2] && permissions[3] == 'p';
    mapping.is_guard = g_str_has_prefix(permissions, "---");
    mapping.is_code = permissions[0] && permissions[1] && permissions[2] == 'x';
    return mapping;
}

static struct error *read_mappings(struct target *target)
{
    g_autoptr(GString) text = NULL;
    TRY(read_proc_file(target, "maps", &text));
    if (text->len == 0)
        return live_has_ended(target);
    g_array_set_size(target->mappings, 0);
    for (char *rest = text->str; rest;)
        target_add_mapping(target, parse_mapping(strsep(&rest, "\n")));
    target_find_modules(target);
    return NULL;
}

/* The /proc link to the mapped file, which works even if that is deleted. Only root may use it. */
static char *link_to_mapped_file(const struct target *target, const struct module *module)
{
    const struct live *live = target->state;
    const struct mapping *first = target_mapping_at(target, module->start);
    return first ? g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, live->memory.thread,
                                   first->start, first->end)
                 : NULL;
}

static char *locate(struct target *target, const char *path, const struct module *module)
{
    const struct live *live = target->state;
    if (module && module == target->executable)
        return g_strdup_printf("/proc/%d/exe", live->memory.thread);
    /* A copy may be read after its process has ended. */
    if (live->copy && !procfs_is_alive(live->memory.thread))
        return g_canonicalize_filename(path, live->directory);
    if (!g_path_is_absolute(path))
        return g_strdup_printf("/proc/%d/cwd/%s", live->memory.thread, path);
    g_autofree char *link =
        module && module->is_deleted ? link_to_mapped_file(target, module) : NULL;
    if (link && access(link, R_OK) == 0)
        return g_steal_pointer(&link);
    /* In a chroot, the paths of mappings are relative to gcwhy's root and not to the process's. */
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", live->memory.thread, path);
    return !module || access(inside, F_OK) == 0 ? g_steal_pointer(&inside) : g_strdup(path);
}

void target_resume(struct target *target)
{
    if (!target->info.is_running)
        return;
    struct live *live = target->state;
    g_clear_pointer(&live->freeze, freeze_destroy);
    g_clear_pointer(&target->cache, g_free);
    if (!live->copy)
        g_array_set_size(target->threads, 0);
}

static struct error *refresh(struct target *target)
{
    const struct live *live = target->state;
    if (!choose_thread(target))
        return live_has_ended(target);
    g_autoptr(GString) auxv = NULL;
    TRY(read_proc_file(target, "auxv", &auxv));
    if (!g_string_equal(auxv, live->auxv))
        return error_advise(error_new("%s has just started another program.", target->info.name),
                            "Try again.");
    return read_mappings(target);
}

struct error *target_stop(struct target *target)
{
    struct live *live = target->state;
    if (!target->info.is_running || live->freeze || live->copy)
        return NULL;
    /* /proc lists the main thread first, and the order is kept. */
    TRY(freeze_create(target->info.pid, target->threads, &live->freeze));
    target_reset_cache(target);
    struct error *error = target->threads->len ? refresh(target) : live_has_ended(target);
    if (error)
        target_resume(target);
    return error;
}

struct error *target_run_ptrace_task(struct target *target, pid_t thread, ptrace_task *task,
                                     void *context)
{
    struct live *live = target->state;
    struct error *error = freeze_run_task(g_steal_pointer(&live->freeze), thread, task, context);
    target_resume(target);
    return error;
}

static struct error *check_complete(struct target *target)
{
    const struct live *live = target->state;
    return live->copy || choose_thread(target) ? NULL : live_has_ended(target);
}

static struct error *read_command(struct target *target)
{
    g_autoptr(GString) command = NULL;
    TRY(read_proc_file(target, "cmdline", &command));
    target->info.command = target_keep_string(target, procfs_join_arguments(command));
    return NULL;
}

static struct error *identify(struct target *target, pid_t pid)
{
    struct task_status status;
    if (pid <= 0 || !procfs_status(pid, &status))
        return error_advise(error_new("there is no process %d.", pid),
                            "Find the program's pid with ps or pgrep.");
    g_autofree char *name = g_strdup_printf("process %d", status.process);
    target->info.name = target_keep_string(target, name);
    target->info.pid = status.process;
    target->info.parent_pid = status.parent;
    target->info.is_running = true;
    if (choose_thread(target))
        return NULL;
    if (status.state == 'Z')
        return error_advise(error_new("%s has ended: it is a zombie, without memory.", name),
                            "If it left a core file, give that instead.");
    return error_advise(error_new("%s has no memory: it is a kernel thread, or is ending.", name),
                        "Check the pid with ps.");
}

static struct error *load(struct target *target)
{
    struct live *live = target->state;
    TRY(read_proc_file(target, "auxv", &live->auxv));
    target_set_page_size(target, live->auxv->str, live->auxv->len);
    TRY(process_memory_open(&live->memory, target));
    TRY(read_mappings(target));
    TRY(read_command(target));
    address entry = auxiliary_value(live->auxv->str, live->auxv->len, AT_ENTRY);
    if (!entry)
        return error_advise(
            error_new("%s is not an " SUPPORTED_ARCHITECTURES " program, or is just starting.",
                      target->info.name),
            "Try again, or check it with `file -L /proc/%d/exe`.", target->info.pid);
    /* A security policy may forbid only reading. Report that, and not a mismatch of files. */
    char byte = 0;
    TRY(target_read(target, entry, &byte, sizeof byte));
    return target_find_executable(target, entry);
}

struct error *target_open_process(pid_t pid, const struct file_options *files,
                                  struct target **target)
{
    static const struct target_operations operations = {
        .read = read_live,
        .destroy = live_destroy,
        .read_without_files = read_without_files,
        .locate = locate,
        .refresh = refresh,
        .view = view,
        .find_residence = live_find_residence,
        .check_complete = check_complete,
    };
    struct live *live = g_new(struct live, 1);
    *live = (struct live){.memory = {.pagemap = -1, .mem = -1}};
    CLEANUP(target) struct target *opened = target_create(&operations, live, files);
    TRY(identify(opened, pid));
    struct error *error = load(opened);
    if (error && !choose_thread(opened)) {
        error_destroy(error);
        return live_has_ended(opened);
    }
    TRY(error);
    *target = g_steal_pointer(&opened);
    return NULL;
}
