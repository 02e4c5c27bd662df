/* The C half of probe.ml. Reporting goes through C so that it allocates nothing in OCaml's heap. */
#define CAML_INTERNALS
#define CAML_NAME_SPACE
#include <caml/callback.h>
#include <caml/custom.h>
#include <caml/fail.h>
#include <caml/gc_ctrl.h>
#include <caml/globroots.h>
#include <caml/major_gc.h>
#include <caml/memory.h>
#include <caml/minor_gc.h>
#include <caml/mlvalues.h>
#include <caml/roots.h>
#include <caml/signals.h>
#include <caml/version.h>
#if OCAML_VERSION_MAJOR >= 5
#include <caml/shared_heap.h>
#endif

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if OCAML_VERSION >= 50100
#define MINOR_COLLECTIONS caml_minor_collections_count
#else
#define MINOR_COLLECTIONS Caml_state_field(stat_minor_collections)
#endif

#if OCAML_VERSION_MAJOR >= 5
#define MAJOR_COLLECTIONS caml_major_cycles_completed
#else
#define MAJOR_COLLECTIONS Caml_state_field(stat_major_collections)
#endif

#if OCAML_VERSION >= 50200
#define COMPACTIONS caml_compactions_count
extern atomic_uintnat caml_compactions_count;
#elif OCAML_VERSION_MAJOR >= 5
#define COMPACTIONS 0
#else
#define COMPACTIONS Caml_state_field(stat_compactions)
#endif

/* The prototypes are the `external` declarations of probe.ml. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define UNIT value unit __attribute__((unused))

value probe_minor_collections(UNIT)
{
    return Val_long(MINOR_COLLECTIONS);
}

value probe_major_collections(UNIT)
{
    return Val_long(MAJOR_COLLECTIONS);
}

value probe_heap_bytes(UNIT)
{
#if OCAML_VERSION_MAJOR >= 5
    return Val_long(caml_heap_size(Caml_state->shared_heap));
#else
    return Val_long(Bsize_wsize(Caml_state->stat_heap_wsz));
#endif
}

value probe_domain_state(UNIT)
{
    return Val_long(Caml_state);
}

value probe_state_minor_words(value state)
{
    return Val_long((intnat)((caml_domain_state *)Long_val(state))->stat_minor_words);
}

value probe_state_promoted_words(value state)
{
    return Val_long((intnat)((caml_domain_state *)Long_val(state))->stat_promoted_words);
}

value probe_compactions(UNIT)
{
    return Val_long(COMPACTIONS);
}

static value nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return Val_long(now.tv_sec * 1000000000 + now.tv_nsec);
}

value probe_now(UNIT)
{
    return nanoseconds(CLOCK_MONOTONIC);
}

value probe_cpu_time(UNIT)
{
    return nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

value probe_thread_id(UNIT)
{
    return Val_long(syscall(SYS_gettid));
}

value probe_fact(value subject, value name, value number)
{
    dprintf(STDOUT_FILENO, "fact %s %s %ld\n", String_val(subject), String_val(name),
            Long_val(number));
    return Val_unit;
}

value probe_announce(UNIT)
{
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    return Val_unit;
}

static void wait_for_test(void)
{
    char byte;
    probe_announce(Val_unit);
    if (read(STDIN_FILENO, &byte, 1) < 0)
        _exit(errno);
}

value probe_wait_holding_runtime(UNIT)
{
    wait_for_test();
    return Val_unit;
}

value probe_wait(UNIT)
{
    caml_enter_blocking_section();
    wait_for_test();
    caml_leave_blocking_section();
    return Val_unit;
}

value probe_epoll_stdin(UNIT)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    probe_announce(Val_unit);
    int count = epoll_wait(epoll, &event, 1, -1);
    return Val_int(count < 0 ? -errno : count);
}

static void finalise_by_waiting(UNIT)
{
    wait_for_test();
}

value probe_block_that_waits(UNIT)
{
    static struct custom_operations operations = {"probe", finalise_by_waiting};
    return caml_alloc_custom(&operations, sizeof(value), 0, 1);
}

value probe_wait_in_major_slices(UNIT)
{
    caml_major_slice_begin_hook = wait_for_test;
    return Val_unit;
}

static caml_timing_hook next_hook;
static long hook_calls;

static void count_hook_call(void)
{
    hook_calls++;
    if (next_hook)
        next_hook();
}

value probe_set_minor_hook(value chain)
{
    next_hook = Bool_val(chain) ? caml_minor_gc_begin_hook : NULL;
    caml_minor_gc_begin_hook = count_hook_call;
    return Val_unit;
}

value probe_hook_calls(UNIT)
{
    return Val_long(hook_calls);
}

value probe_address(value block)
{
    return Val_long(block);
}

value probe_overwrite(value block, value index, value word)
{
    Op_val(block)[Long_val(index)] = Long_val(word);
    return Val_unit;
}

static value held_by_c;

value probe_hold_in_c(value block)
{
    held_by_c = block;
    caml_register_generational_global_root(&held_by_c);
    return Val_unit;
}

static value held_by_hook;

#if OCAML_VERSION_MAJOR >= 5
static scan_roots_hook next_scanner;

static void scan_held(scanning_action action, scanning_action_flags flags, void *data,
                      caml_domain_state *domain)
{
    action(data, held_by_hook, &held_by_hook);
    if (next_scanner)
        next_scanner(action, flags, data, domain);
}
#else
static void (*next_scanner)(scanning_action);

static void scan_held(scanning_action action)
{
    action(held_by_hook, &held_by_hook);
    if (next_scanner)
        next_scanner(action);
}
#endif

value probe_hold_by_hook(value block)
{
    held_by_hook = block;
    next_scanner = caml_scan_roots_hook;
    caml_scan_roots_hook = scan_held;
    return Val_unit;
}

value probe_hold_while(value block, value function)
{
    CAMLparam2(block, function);
    CAMLreturn(caml_callback(function, Val_unit));
}

/* Only native code has it. */
#if OCAML_VERSION >= 50100
void caml_register_dyn_globals(void **modules, int count) __attribute__((weak));
#define REGISTER_MODULE(blocks) caml_register_dyn_globals((void *[]){blocks}, 1)
#else
void caml_register_dyn_global(void *module) __attribute__((weak));
#define REGISTER_MODULE(blocks) caml_register_dyn_global(blocks)
#endif

CAMLprim value probe_hold_in_static_block(value slot, value held)
{
    enum { STATIC_HEADER = 1 << 10 | 3 << 8 }; /* of one field, and never marked */
    static value blocks[3][2] = {
        {STATIC_HEADER, Val_unit}, {STATIC_HEADER, Val_unit}, {STATIC_HEADER, Val_unit}};
    static value *module[] = {&blocks[0][1], &blocks[1][1], &blocks[2][1], NULL};
    if (Int_val(slot) == 0)
        REGISTER_MODULE(module);
    *module[Int_val(slot)] = *module[2] = held; /* the latest is in two blocks */
    return Val_unit;
}

value probe_adjust_gc_speed(value unit)
{
    caml_adjust_gc_speed(1, 1);
    caml_adjust_gc_speed(1, 1);
    return unit;
}

struct c_tree {
    struct c_tree *left, *right;
    char payload[100];
};

static struct c_tree *grow_tree(long depth) /* NOLINT(misc-no-recursion) */
{
    struct c_tree *node = depth ? calloc(1, sizeof *node) : NULL;
    if (node)
        *node = (struct c_tree){grow_tree(depth - 1), grow_tree(depth - 1)};
    return node;
}

static void free_tree(struct c_tree *node) /* NOLINT(misc-no-recursion) */
{
    if (!node)
        return;
    free_tree(node->left);
    free_tree(node->right);
    free(node);
}

static void finalize_tree(value block)
{
    free_tree(*(struct c_tree **)Data_custom_val(block));
}

value probe_c_tree(value depth)
{
    static struct custom_operations operations = {"probe.tree", finalize_tree};
    value block = caml_alloc_custom(&operations, sizeof(struct c_tree *), 0, 1);
    *(struct c_tree **)Data_custom_val(block) = grow_tree(Long_val(depth));
    return block;
}

/* Older C libraries lack mallinfo2. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
value probe_malloc_used(value unit)
{
    (void)unit;
#ifdef __GLIBC__
    return Val_long(mallinfo().uordblks);
#else
    caml_failwith("only glibc has mallinfo");
#endif
}

value probe_shut_down(UNIT)
{
    caml_shutdown();
    exit(0);
}

static value removed_root;

#if OCAML_VERSION >= 50400
static void remove_root(void *data, value block, volatile value *root)
{
    (void)data;
    (void)block;
    if (root == &removed_root)
        caml_remove_global_root(&removed_root);
}
#endif

value probe_add_and_remove_root(value block)
{
    removed_root = block;
    caml_register_global_root(&removed_root);
#if OCAML_VERSION >= 50400
    caml_scan_global_roots(remove_root, NULL);
#else
    caml_remove_global_root(&removed_root);
#endif
    return Val_unit;
}
