#include "core_reader/target/live.h"

#include "core_reader/target/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEXADECIMAL = 16 };

static void live_destroy(void *state)
{
    struct live *live = state;
    if (live->start_up)
        g_string_free(live->start_up, true);
    g_clear_pointer(&live->copy, copy_destroy);
    process_memory_close(&live->memory);
    g_free(live->directory);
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
            return live_has_ended(target);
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

static bool read_from_cache(struct target *target, address from, void *buffer, size_t size)
{
    struct page_cache *cache = ((const struct live *)target->state)->cache;
    address start = from & -(address)SMALLEST_PAGE;
    size_t slot = start / SMALLEST_PAGE % CACHED_PAGES;
    if (!cache || !start || from - start + size > SMALLEST_PAGE)
        return false;
    if (cache->starts[slot] != start) {
        cache->starts[slot] = 0;
        if (!succeeded(live_read_process(target, start, cache->pages[slot], SMALLEST_PAGE)))
            return false;
        cache->starts[slot] = start;
    }
    memcpy(buffer, cache->pages[slot] + (from - start), size);
    return true;
}

static struct error *read_live(struct target *target, address from, void *buffer, size_t size)
{
    const struct live *live = target->state;
    if (read_from_cache(target, from, buffer, size))
        return NULL;
    if (!live->copy)
        return live_read_process(target, from, buffer, size);
    /* What malloc gave as one block may lie in two mappings. */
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

/* read_live would ask for the very module that is being opened. */
static bool read_kept(struct target *target, address from, void *buffer, size_t size)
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
    target_sort_mappings(target);
    target_find_modules(target);
    return NULL;
}

/* The link to the very file that is mapped, which only root may follow. */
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
    /* The mappings of a process in a chroot are named from our root, not from its own. */
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", live->memory.thread, path);
    return !module || access(inside, F_OK) == 0 ? g_steal_pointer(&inside) : g_strdup(path);
}

void live_resume(struct target *target)
{
    struct live *live = target->state;
    g_clear_pointer(&live->freeze, freeze_destroy);
    g_clear_pointer(&live->cache, g_free);
    if (!live->copy)
        g_array_set_size(target->threads, 0);
}

static struct error *refresh(struct target *target)
{
    const struct live *live = target->state;
    if (!choose_thread(target))
        return live_has_ended(target);
    g_autoptr(GString) start_up = NULL;
    TRY(read_proc_file(target, "auxv", &start_up));
    if (!g_string_equal(start_up, live->start_up))
        return error_advise(error_new("%s has just started another program.", target->info.name),
                            "Try again.");
    return read_mappings(target);
}

struct error *live_stop(struct target *target)
{
    struct live *live = target->state;
    if (live->freeze || live->copy)
        return NULL;
    /* /proc lists the main thread first, and the order is kept. */
    TRY(freeze_create(target->info.pid, target->threads, &live->freeze));
    live->cache = g_new0(struct page_cache, 1);
    struct error *error = target->threads->len ? refresh(target) : live_has_ended(target);
    if (error)
        live_resume(target);
    return error;
}

struct error *target_lend_thread(struct target *target, pid_t thread, thread_task *task,
                                 void *context)
{
    struct live *live = target->state;
    g_clear_pointer(&live->cache, g_free);
    struct error *error = freeze_lend(g_steal_pointer(&live->freeze), thread, task, context);
    live_resume(target);
    return error;
}

static int64_t resident_size(struct target *target)
{
    const struct live *live = target->state;
    return live->copy ? live->resident_size : -1;
}

/* Its files may have become unreadable at any step. */
static struct error *check_whole(struct target *target)
{
    const struct live *live = target->state;
    return live->copy || choose_thread(target) ? NULL : live_has_ended(target);
}

static struct error *read_command(struct target *target)
{
    g_autoptr(GString) command = NULL;
    TRY(read_proc_file(target, "cmdline", &command));
    for (size_t i = 0; i < command->len; i++)
        if (command->str[i] == '\0')
            command->str[i] = ' ';
    target->info.command = target_keep_string(target, g_strchomp(command->str));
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
    TRY(read_proc_file(target, "auxv", &live->start_up));
    if (!process_memory_open(&live->memory))
        return errno == EACCES || errno == EPERM
                   ? procfs_explain_denial(live->memory.thread)
                   : error_new("cannot read %s: %s.", target->info.name, g_strerror(errno));
    target_set_page_size(target, live->start_up->str, live->start_up->len);
    TRY(read_mappings(target));
    TRY(read_command(target));
    address entry = auxiliary_value(live->start_up->str, live->start_up->len, AT_ENTRY);
    if (!entry)
        return error_advise(
            error_new("%s is not an " SUPPORTED_ARCHITECTURES " program, or is just starting.",
                      target->info.name),
            "Try again, or check it with `file -L /proc/%d/exe`.", target->info.pid);
    /* A security policy may refuse the read alone; say so before a file gets the blame. */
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
        .read_kept = read_kept,
        .locate = locate,
        .stop = live_stop,
        .resume = live_resume,
        .refresh = refresh,
        .capture = live_capture,
        .view = view,
        .resident_size = resident_size,
        .check_whole = check_whole,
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
