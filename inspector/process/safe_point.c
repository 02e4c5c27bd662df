#include "inspector/process/safe_point.h"

#include "core_reader/model/runtime.h"
#include "inspector/process/arch/call_frame.h"

#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { MAX_FRAMES = 512, STACK_ROOM = 96 << 10 };

/* System calls that wait for an event. Neither the C library nor an allocator makes them while it
 * holds a lock that dlopen needs. Any other call is unsafe: fork has all of malloc's locks while it
 * is in clone, and malloc_stats has one while it is in write. */
static const int WAITS_FOR_EVENTS[] = {
#ifdef SYS_poll /* newer processors have only the successors of these */
    SYS_poll,         SYS_select,         SYS_epoll_wait,    SYS_pause,
#endif
    SYS_read,         SYS_readv,          SYS_recvfrom,      SYS_recvmsg,
    SYS_recvmmsg,     SYS_accept,         SYS_accept4,       SYS_connect,
    SYS_ppoll,        SYS_pselect6,       SYS_epoll_pwait,   SYS_epoll_pwait2,
    SYS_io_getevents, SYS_io_uring_enter, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    SYS_wait4,        SYS_waitid,         SYS_flock,         SYS_fcntl,
    SYS_msgrcv,       SYS_semop,          SYS_semtimedop,    SYS_mq_timedreceive};

/* Functions of the C library that take no lock of its own, whatever system call they wait in. */
static const char *const PLAIN_FUNCTIONS[] = {
    "write", "writev", "send",  "sendto",  "sendmsg",           "sendfile",
    "open",  "open64", "ioctl", "syscall", "pthread_mutex_lock"};

enum owner { PROGRAM, C_LIBRARY, DYNAMIC_LINKER, ALLOCATOR };

/* The target interns these paths, so they can be compared as pointers. */
struct modules {
    struct target *target;
    const char *c_library, *dynamic_linker, *allocator;
    bool executable_allocates; /* then its frames do not tell whether it is in malloc */
};

static const char *path_of(struct target *target, const char *symbol)
{
    struct symbol found;
    return target_symbol(target, symbol, &found) ? target_module_path(target, found.start) : NULL;
}

static struct modules find_modules(struct target *target)
{
    struct modules modules = {target, path_of(target, "gnu_get_libc_version"),
                              path_of(target, "_dl_debug_state"), path_of(target, "malloc")};
    modules.executable_allocates = modules.allocator == target_info(target)->executable;
    return modules;
}

static const struct native_frame *frame_at(const GArray *frames, size_t depth)
{
    return &g_array_index(frames, struct native_frame, depth);
}

/* Before glibc 2.34, parts of the C library are files of their own. */
static bool is_part_of_c_library(const char *path)
{
    static const char *const parts[] = {"libpthread.so", "libpthread-2.", "libdl.so",
                                        "libdl-2.",      "librt.so",      "librt-2."};
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; slash && i < G_N_ELEMENTS(parts); i++) {
        if (g_str_has_prefix(slash + 1, parts[i]))
            return true;
    }
    return false;
}

static enum owner owner_of(const struct modules *modules, const GArray *frames, size_t depth)
{
    const char *path = target_module_path(modules->target, frame_at(frames, depth)->pc);
    if (!path)
        return PROGRAM;
    if (path == modules->c_library || g_str_equal(path, "[vdso]") || is_part_of_c_library(path))
        return C_LIBRARY;
    if (path == modules->dynamic_linker)
        return DYNAMIC_LINKER;
    return path == modules->allocator && !modules->executable_allocates ? ALLOCATOR : PROGRAM;
}

static size_t skip_frames_of(enum owner owner, const struct modules *modules, const GArray *frames,
                             size_t depth)
{
    while (depth < frames->len && owner_of(modules, frames, depth) == owner)
        depth++;
    return depth;
}

/* With its debug symbols, the C library also calls `write` __libc_write or __GI___libc_write. */
static bool is_in_function(struct target *target, address pc, const char *name)
{
    struct symbol function;
    g_autofree char *alias_end = g_strconcat("_", name, NULL);
    return target_symbol_at(target, pc, &function) &&
           (g_str_equal(function.name, name) || g_str_has_suffix(function.name, alias_end));
}

/* glibc's own locks wait with FUTEX_WAIT_PRIVATE. FUTEX_WAIT_BITSET is how its condition variables,
 * semaphores and pthread_join wait. Before glibc 2.33, pthread_join uses FUTEX_WAIT instead, and
 * only its name tells pthread_cond_wait from a lock. */
static bool is_futex_of_event(struct target *target, const struct thread *thread,
                              address called_function)
{
    uint32_t operation = (uint32_t)thread->registers.arguments[1];
    return ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET || operation == FUTEX_WAIT ||
            is_in_function(target, called_function, "pthread_cond_wait")) &&
           !is_in_function(target, thread->registers.pc, "syscall");
}

static bool waits_for_event(struct target *target, const struct thread *thread, int64_t call,
                            address called_function)
{
    if (call == SYS_futex)
        return is_futex_of_event(target, thread, called_function);
    for (size_t i = 0; i < G_N_ELEMENTS(WAITS_FOR_EVENTS); i++) {
        if (call == WAITS_FOR_EVENTS[i])
            return true;
    }
    return false;
}

/* Sleeps, and waits in a plain function, are safe as far as the C library goes. */
static bool waits_plainly(struct target *target, int64_t call, address called_function)
{
    if (call == SYS_nanosleep || call == SYS_clock_nanosleep || call == SYS_restart_syscall)
        return true;
    for (size_t i = 0; call >= 0 && i < G_N_ELEMENTS(PLAIN_FUNCTIONS); i++) {
        if (is_in_function(target, called_function, PLAIN_FUNCTIONS[i]))
            return true;
    }
    return false;
}

/* An allocator in the executable waits plainly for one lock while it holds another. That takes a
 * second thread. */
static bool waits_safely(const struct modules *modules, const struct thread *thread,
                         address called_function)
{
    struct target *target = modules->target;
    int64_t call = interrupted_system_call(target, thread);
    bool may_be_allocator = modules->executable_allocates && target_threads(target)->len > 1;
    return waits_for_event(target, thread, call, called_function) ||
           (!may_be_allocator && waits_plainly(target, call, called_function));
}

/* Unwinding may end at the code that a handler returns to, before the interrupted frame. */
static bool is_in_signal_handler(struct target *target, const GArray *frames)
{
    for (size_t depth = 1; depth < frames->len; depth++) {
        const struct native_frame *frame = frame_at(frames, depth);
        if (frame->is_interrupted || target_is_signal_return(target, frame->pc))
            return true;
    }
    return false;
}

/* Whether the frames from `depth` on are those that start a thread: the C library's, and for the
 * main thread __libc_start_main and the program's entry point. */
static bool is_thread_start(const struct modules *modules, const struct thread *thread,
                            const GArray *frames, size_t depth)
{
    size_t rest = frames->len - skip_frames_of(C_LIBRARY, modules, frames, depth);
    if (rest != 1 || thread->id != target_info(modules->target)->pid)
        return rest == 0;
    address outermost = frame_at(frames, frames->len - 2)->pc - 1;
    return is_in_function(modules->target, outermost, "libc_start_main") ||
           is_in_function(modules->target, outermost, "libc_start_main_impl");
}

/* The frames must be, from the inside: perhaps a safe wait in the C library, then the program's,
 * then those that start a thread. That leaves out callbacks, as from fork or dl_iterate_phdr. */
static bool holds_no_lock(const struct modules *modules, const struct thread *thread,
                          const GArray *frames)
{
    size_t program = skip_frames_of(C_LIBRARY, modules, frames, 0);
    size_t start = skip_frames_of(PROGRAM, modules, frames, program);
    if (program == start || frames->len == MAX_FRAMES ||
        is_in_signal_handler(modules->target, frames) ||
        !is_thread_start(modules, thread, frames, start))
        return false;
    if (program > 0)
        return waits_safely(modules, thread, frame_at(frames, program - 1)->pc - 1);
    /* Where unwinding stops early, a callback could be hidden. Code that a JIT compiler made never
     * has unwinding tables, and is no callback of the C library. */
    bool is_whole = start < frames->len ||
                    !target_module_path(modules->target, frame_at(frames, start - 1)->pc);
    return is_whole && !modules->executable_allocates;
}

/* Whether dlopen fits below `top`. A coroutine's stack never does, since its size is unknown. */
static bool has_room(struct target *target, const struct thread *thread, address top)
{
    const struct mapping *stack = target_mapping_at(target, top);
    if (!stack)
        return false;
    /* pthread_create puts the thread's descriptor at the top of its stack. */
    address descriptor = thread->registers.thread_pointer;
    pid_t pid = target_info(target)->pid;
    struct symbol variable;
    uint64_t first_stack = 0;
    if (target_symbol(target, "__libc_stack_end", &variable))
        first_stack = target_peek_word(target, variable.start);
    if (stack != target_mapping_at(target, first_stack)) {
        /* A guard may have a mapping of its own or, from glibc 2.42, be part of the stack's. */
        address bottom = MAX(stack->start, target_stack_at(target, thread, top).start);
        return stack == target_mapping_at(target, descriptor) && top < descriptor &&
               thread->id != pid && top - bottom > STACK_ROOM;
    }
    struct rlimit limit = {stack->end - stack->start};
    prlimit(pid, RLIMIT_STACK, NULL, &limit);
    return stack->end - top + STACK_ROOM < limit.rlim_cur;
}

/* Whether a thread holds a lock that dlopen needs, and may be waiting for a lock of the thread that
 * we would borrow. The dynamic linker runs constructors, and fork waits for stdio's locks. */
static bool may_block_dlopen(const struct modules *modules, const struct thread *thread,
                             const GArray *frames)
{
    struct target *target = modules->target;
    bool waits_for_lock = interrupted_system_call(target, thread) == SYS_futex;
    for (size_t depth = 0; depth < frames->len; depth++) {
        enum owner owner = owner_of(modules, frames, depth);
        if (owner == DYNAMIC_LINKER ||
            (owner == C_LIBRARY && waits_for_lock &&
             is_in_function(target, frame_at(frames, depth)->pc, "fork")))
            return true;
    }
    return false;
}

static struct safe_point try_thread(struct program *program, const struct modules *modules,
                                    const struct thread *thread, const GArray *frames)
{
    if (!holds_no_lock(modules, thread, frames))
        return (struct safe_point){0};
    address stack = program->runtime->spare_stack
                        ? program->runtime->spare_stack(program, thread, frames)
                        : thread->registers.sp;
    if (!has_room(program->target, thread, stack))
        return (struct safe_point){0};
    return (struct safe_point){thread->id, stack, interrupted_system_call(program->target, thread)};
}

struct safe_point safe_point_find(struct program *program, enum call_purpose purpose)
{
    struct target *target = program->target;
    struct modules modules = find_modules(target);
    const GArray *threads = target_threads(target);
    struct safe_point found = {0};
    for (size_t i = 0; i < threads->len && !(found.thread && purpose == TO_ACTIVATE); i++) {
        const struct thread *thread = &g_array_index(threads, struct thread, i);
        g_autoptr(GArray) frames = target_native_stack(target, thread, MAX_FRAMES);
        if (purpose == TO_LOAD && may_block_dlopen(&modules, thread, frames))
            return (struct safe_point){0};
        if (!found.thread)
            found = try_thread(program, &modules, thread, frames);
    }
    bool (*can_activate)(struct program *) = program->runtime->can_activate;
    if (found.thread && purpose == TO_ACTIVATE && can_activate && !can_activate(program))
        return (struct safe_point){0};
    return found;
}
