#include "core_reader/ocaml/systhreads.h"

/* Indices of words in caml_thread_struct. A 4 or a 5 in a name is the version of OCaml. */
enum { VALUE = 0, NEXT = 1, PREVIOUS = 2, MAX_WORDS = 16 };
enum { NATIVE4_SP = 4, NATIVE4_PC = 5, NATIVE4_GC_REGS = 6 };
enum { BYTECODE4_END = 4, BYTECODE4_SP = 6, BYTECODE4_TRAP = 7 };
enum { LOCAL_ROOTS4 = 8, LAST_EXCEPTION4 = 12 };
enum { FIBER5 = 4, LOCAL_ROOTS5 = 6, LAST_EXCEPTION5 = 9, GC_REGS5 = 10 };

/* glibc keeps values of pthread keys in blocks, listed in its descriptor of the thread. */
enum { KEY_BLOCK_COUNT = 32, KEYS_PER_BLOCK = 32 };

static bool links_back(struct target *target, address systhread, size_t there, size_t back)
{
    address neighbour = target_peek_word(target, systhread + there * WORD);
    return target_peek_word(target, neighbour + back * WORD) == systhread;
}

static bool is_systhread(struct target *target, address value)
{
    return value && links_back(target, value, NEXT, PREVIOUS) &&
           links_back(target, value, PREVIOUS, NEXT);
}

static address find_in_keys(struct target *target, address block)
{
    struct {
        uint64_t sequence;
        address value;
    } keys[KEYS_PER_BLOCK];
    if (!block || !succeeded(target_read(target, block, keys, sizeof keys)))
        return 0;
    for (size_t i = 0; i < KEYS_PER_BLOCK; i++) {
        if (is_systhread(target, keys[i].value))
            return keys[i].value;
    }
    return 0;
}

/* musl keeps the values in one array, to which the thread's descriptor points. */
static address find_in_musl_keys(struct target *target, address descriptor)
{
    enum { VALUES_OFFSET = 128, KEY_COUNT = 128 };
    address values[KEY_COUNT];
    if (!succeeded(target_read(target, target_peek_word(target, descriptor + VALUES_OFFSET), values,
                               sizeof values)))
        return 0;
    for (size_t i = 0; i < KEY_COUNT; i++) {
        if (is_systhread(target, values[i]))
            return values[i];
    }
    return 0;
}

bool systhreads_are_linked(const struct ocaml *ocaml)
{
    return target_symbol(ocaml->target, "caml_thread_initialize", &(struct symbol){0});
}

/* The list's head is a static variable, but each thread also has its struct in a pthread key. */
address systhread_find(const struct ocaml *ocaml, const struct thread *thread)
{
    address blocks[KEY_BLOCK_COUNT];
    address found = 0;
    if (systhreads_are_linked(ocaml) && target_has_musl(ocaml->target))
        return find_in_musl_keys(ocaml->target, thread->registers.thread_pointer);
    address list = target_pthread(ocaml->target, thread) + target_arch(ocaml->target)->pthread_keys;
    if (!succeeded(target_read(ocaml->target, list, blocks, sizeof blocks)))
        return 0;
    for (size_t i = 0; i < KEY_BLOCK_COUNT && !found; i++)
        found = find_in_keys(ocaml->target, blocks[i]);
    return found && systhreads_are_linked(ocaml) ? found : 0;
}

struct error *systhread_saved_context(const struct ocaml *ocaml, address systhread,
                                      struct stack_context *context)
{
    uint64_t words[MAX_WORDS] = {0};
    size_t trap5 = ocaml->version->thread_trap / WORD;
    size_t last = !ocaml->version->has_domains ? LOCAL_ROOTS4 : ocaml->is_native ? GC_REGS5 : trap5;
    TRY(target_read(ocaml->target, systhread, words, (last + 1) * WORD));
    if (ocaml->version->has_domains)
        *context = (struct stack_context){.fiber = words[FIBER5],
                                          .trap = words[trap5],
                                          .gc_regs = words[GC_REGS5],
                                          .local_roots = words[LOCAL_ROOTS5]};
    else if (ocaml->is_native)
        *context = (struct stack_context){.sp = words[NATIVE4_SP],
                                          .pc = words[NATIVE4_PC],
                                          .gc_regs = words[NATIVE4_GC_REGS],
                                          .local_roots = words[LOCAL_ROOTS4]};
    else
        *context = (struct stack_context){.sp = words[BYTECODE4_SP],
                                          .end = words[BYTECODE4_END],
                                          .trap = words[BYTECODE4_TRAP],
                                          .local_roots = words[LOCAL_ROOTS4]};
    return NULL;
}

struct error *systhread_slots(const struct ocaml *ocaml, address systhread,
                              address slots[SYSTHREAD_SLOTS], address *next)
{
    slots[0] = systhread + VALUE * WORD;
    slots[1] = systhread + (ocaml->version->has_domains ? LAST_EXCEPTION5 : LAST_EXCEPTION4) * WORD;
    return target_read_word(ocaml->target, systhread + NEXT * WORD, next);
}
