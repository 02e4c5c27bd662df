#include "core_reader/ruby/threads.h"

#include "core_reader/base/cycle_guard.h"
#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/frames.h"

enum { MAX_RACTOR_SIZE = 1024 };

/* Maps a kernel thread id to its struct thread. */
static GHashTable *index_native_threads(const struct target *target)
{
    GHashTable *by_id = g_hash_table_new(NULL, NULL);
    const GArray *threads = target_threads(target);
    for (size_t i = 0; i < threads->len; i++) {
        struct thread *thread = &g_array_index(threads, struct thread, i);
        g_hash_table_insert(by_id, GINT_TO_POINTER(thread->id), thread);
    }
    return by_id;
}

static const struct thread *native_thread_of(struct vm *vm, address thread, GHashTable *by_id)
{
    const struct thread_layout *layout = &vm->layout->thread;
    address native = layout->native ? vm_word(vm, thread + layout->native) : thread;
    pid_t id = native ? (pid_t)vm_int(vm, native + layout->id) : 0;
    const struct thread *found = g_hash_table_lookup(by_id, GINT_TO_POINTER(id));
    if (found)
        return found;
    const GArray *threads = target_threads(vm->target);
    /* After a fork, the main thread may still have the id that it had in the parent. */
    bool is_main = thread == vm_word(vm, vm->at + VM_MAIN_THREAD);
    return is_main && threads->len ? &g_array_index(threads, struct thread, 0) : NULL;
}

/* Moves to the next node of a circular list. Returns false at the head, or after a failure. */
static bool list_advance(struct vm *vm, struct cycle_guard *guard, address head, address *node)
{
    *node = vm_word(vm, *node);
    if (*node != head && !vm->failure)
        vm_fail(vm, guard_step(guard, *node));
    return *node != head && !vm->failure;
}

/* Returns the offset of the head of a Ractor's thread list. Every other node begins a thread. */
static size_t find_thread_list(struct vm *vm, address ractor, address thread)
{
    address node = thread;
    for (struct cycle_guard guard = {0}; list_advance(vm, &guard, thread, &node);) {
        if (vm_peek_word(vm, node + THREAD_VM) != vm->at && node - ractor < MAX_RACTOR_SIZE)
            return node - ractor;
    }
    vm_fail(vm, error_new("the list of threads is broken."));
    return 0;
}

/* The offsets, in a Ractor, of its node in the VM's list and of its own list of threads. */
struct ractor_layout {
    size_t node, threads;
};

/* Between its list of threads and its node, a Ractor points to the context that is running. */
static bool is_running_in(const uint64_t *ractor, struct ractor_layout layout, address context)
{
    for (size_t i = layout.threads / WORD; i < MIN(layout.node, MAX_RACTOR_SIZE) / WORD; i++) {
        if (ractor[i] == context)
            return true;
    }
    return false;
}

static void add_threads(struct vm *vm, address ractor, struct ractor_layout layout,
                        GHashTable *native_threads, GArray *threads)
{
    uint64_t words[MAX_RACTOR_SIZE / WORD] = {0};
    target_peek(vm->target, ractor, words, MIN(layout.node, sizeof words));
    address head = ractor + layout.threads;
    address node = head;
    for (struct cycle_guard guard = {0}; list_advance(vm, &guard, head, &node);) {
        struct ruby_thread thread = {node, ractor, vm_word(vm, node + vm->layout->thread.context),
                                     native_thread_of(vm, node, native_threads)};
        if (vm_word(vm, thread.context + CONTEXT_THREAD) != node) {
            vm_fail(vm, error_new("the thread at %#" PRIx64 " is broken.", node));
            return;
        }
        thread.is_running = is_running_in(words, layout, thread.context);
        g_array_append_val(threads, thread);
    }
}

GArray *threads_list(struct vm *vm)
{
    GArray *threads = g_array_new(false, false, sizeof(struct ruby_thread));
    address main_ractor = vm_word(vm, vm->at + VM_MAIN_RACTOR);
    address head = vm->at + VM_RACTORS;
    struct ractor_layout layout = {
        .node = vm_word(vm, head) - main_ractor,
        .threads = find_thread_list(vm, main_ractor, vm_word(vm, vm->at + VM_MAIN_THREAD))};
    if (layout.node >= MAX_RACTOR_SIZE)
        vm_fail(vm, error_new("the list of Ractors is broken."));
    g_autoptr(GHashTable) native_threads = index_native_threads(vm->target);
    address node = head;
    for (struct cycle_guard guard = {0}; list_advance(vm, &guard, head, &node);)
        add_threads(vm, node - layout.node, layout, native_threads, threads);
    return threads;
}

/* Tries the main thread last, since native_thread_of matches it even if its id is not found. */
address running_context(struct vm *vm)
{
    g_autoptr(GArray) threads = threads_list(vm);
    for (size_t i = threads->len; i-- > 0;) {
        const struct ruby_thread *thread = &g_array_index(threads, struct ruby_thread, i);
        if (thread->is_running && thread->native)
            return thread->context;
    }
    return 0;
}

/* With several Ractors, the Ractor that is collecting has the VM's lock. */
static bool is_collecting(struct vm *vm, const struct ruby_thread *thread)
{
    address owner_field = vm->at + VM_LOCK_OWNER + target_arch(vm->target)->growth.mutex;
    address owner = vm_word(vm, owner_field) ?: vm_word(vm, vm->at + VM_MAIN_RACTOR);
    return space_has(vm, SPACE_IS_COLLECTING) && thread->is_running && thread->ractor == owner;
}

static void describe_collection(struct vm *vm, struct thread_stack *stack)
{
    enum { IS_MAJOR = 0xff, SWEEPS_AT_ONCE = 0x2000, MARKS_AT_ONCE = 0x8000 };
    uint32_t reason = (uint32_t)space_word_before_count(vm, BEFORE_COUNT_REASON);
    stack->gc_phase = space_has(vm, SPACE_IS_COMPACTING) ? "compaction"
                      : reason & IS_MAJOR                ? "major"
                                                         : "minor";
    stack->gc_cause = gc_by_name(reason) ? ruby_cause(gc_by_name(reason)) : NULL;
    /* In an incremental or lazy step, other code may have started the collection. */
    bool marks_at_once = !(reason & IS_MAJOR) || reason & MARKS_AT_ONCE;
    stack->triggered_gc =
        marks_at_once && (space_has(vm, SPACE_IS_MARKING) || reason & SWEEPS_AT_ONCE);
}

void read_backtraces(struct vm *vm, struct snapshot *snapshot)
{
    g_autoptr(GArray) threads = threads_list(vm);
    snapshot_warn(snapshot, SNAPSHOT_STACKS,
                  error_context(vm_take_failure(vm), "some threads are missing"));
    for (size_t i = 0; i < threads->len; i++) {
        const struct ruby_thread *thread = &g_array_index(threads, struct ruby_thread, i);
        struct thread_stack stack = {.thread = thread->native ? thread->native->id : 0,
                                     .domain = -1,
                                     .frames = frames_create()};
        if (is_collecting(vm, thread))
            describe_collection(vm, &stack);
        /* Frames point to objects that have moved, until the compaction ends. */
        if (space_has(vm, SPACE_IS_COMPACTING))
            vm_fail(vm, error_new("the heap was being compacted, and its code with it."));
        backtrace_append(vm, thread->context, stack.frames);
        if (vm->failure)
            frames_append_ellipsis(stack.frames);
        snapshot_warn(snapshot, SNAPSHOT_STACKS,
                      error_context(vm_take_failure(vm), "the stack of thread %d is cut short",
                                    stack.thread));
        g_array_append_val(snapshot->stacks, stack);
    }
}
