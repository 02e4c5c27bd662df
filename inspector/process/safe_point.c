#include "inspector/process/safe_point.h"

#include "core_reader/runtime.h"
#include "inspector/process/call.h"

#include <sys/resource.h>
#include <sys/syscall.h>

enum { MAX_FRAMES = 512, STACK_ROOM = 96 << 10 };

enum owner { PROGRAM, C_LIBRARY, DYNAMIC_LINKER, ALLOCATOR };

/* The paths are the target's own, so equal ones are one pointer. */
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

static enum owner owner_of(const struct modules *modules, const GArray *frames, size_t depth)
{
    const char *path = target_module_path(modules->target, frame_at(frames, depth)->pc);
    if (!path)
        return PROGRAM;
    if (path == modules->c_library || g_str_equal(path, "[vdso]"))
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

/* Whether it sleeps in a call that the program made. malloc waits on a futex too, so for that only
 * the function that was called tells. */
static bool is_idle(struct target *target, const struct thread *thread, address outermost_c_frame)
{
    static const char *const sleeping[] = {"pthread_cond_", "sem_", "syscall", "cnd_"};
    if (!is_in_interrupted_call(&thread->registers))
        return false;
    uint64_t call = thread->registers.orig_rax;
    if (call != SYS_futex && call != SYS_restart_syscall)
        return true;
    struct symbol function;
    if (!target_symbol_at(target, outermost_c_frame, &function))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(sleeping); i++) {
        if (strstr(function.name, sleeping[i]))
            return true;
    }
    return call == SYS_restart_syscall;
}

/* From the inside: perhaps a sleep in the C library, then the program, then only what starts a
 * thread. That leaves out signal handlers, and callbacks from such as dl_iterate_phdr. */
static bool holds_no_lock(const struct modules *modules, const struct thread *thread,
                          const GArray *frames)
{
    size_t program = skip_frames_of(C_LIBRARY, modules, frames, 0);
    size_t start_up = skip_frames_of(PROGRAM, modules, frames, program);
    size_t entry = skip_frames_of(C_LIBRARY, modules, frames, start_up);
    bool is_main = thread->id == target_info(modules->target)->pid;
    if (program == start_up || frames->len == MAX_FRAMES || frames->len - entry > is_main)
        return false;
    for (size_t depth = 1; depth < frames->len; depth++) {
        if (frame_at(frames, depth)->is_interrupted)
            return false;
    }
    return program ? is_idle(modules->target, thread, frame_at(frames, program - 1)->pc)
                   : !modules->executable_allocates;
}

/* Only on the thread's own stack, since nothing tells where a coroutine's ends. */
static bool has_room(struct target *target, const struct thread *thread, address top)
{
    const struct mapping *stack = target_mapping_at(target, top);
    if (!stack)
        return false;
    /* pthread_create puts the thread's descriptor at the top of its stack. */
    address descriptor = thread->registers.fs_base;
    pid_t pid = target_info(target)->pid;
    struct symbol variable;
    uint64_t first_stack = 0;
    if (target_symbol(target, "__libc_stack_end", &variable))
        succeeded(target_read_word(target, variable.start, &first_stack));
    if (stack != target_mapping_at(target, first_stack))
        return stack == target_mapping_at(target, descriptor) && top < descriptor &&
               thread->id != pid && top - stack->start > STACK_ROOM;
    struct rlimit limit = {stack->end - stack->start};
    prlimit(pid, RLIMIT_STACK, NULL, &limit);
    return stack->end - top + STACK_ROOM < limit.rlim_cur;
}

static bool is_in_dynamic_linker(const struct modules *modules, const GArray *frames)
{
    for (size_t depth = 0; depth < frames->len; depth++) {
        if (owner_of(modules, frames, depth) == DYNAMIC_LINKER)
            return true;
    }
    return false;
}

struct safe_point safe_point_find(struct program *program)
{
    struct target *target = program->target;
    struct modules modules = find_modules(target);
    const GArray *threads = target_threads(target);
    struct safe_point found = {0};
    for (size_t i = 0; i < threads->len; i++) {
        const struct thread *thread = &g_array_index(threads, struct thread, i);
        g_autoptr(GArray) frames = target_native_stack(target, thread, MAX_FRAMES);
        /* Its constructors may want a lock that our thread has, which would wait for dlopen's. */
        if (is_in_dynamic_linker(&modules, frames))
            return (struct safe_point){0};
        if (found.thread || !holds_no_lock(&modules, thread, frames))
            continue;
        address stack = program->runtime->spare_stack
                            ? program->runtime->spare_stack(program, thread, frames)
                            : thread->registers.rsp;
        if (has_room(target, thread, stack))
            found = (struct safe_point){thread->id, stack};
    }
    return found;
}
