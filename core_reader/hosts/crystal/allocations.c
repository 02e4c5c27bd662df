/* Finds the places in a function that allocate a constant size and then store a constant at the
 * start of that memory. It follows values through registers and the stack, in the order of the
 * code. */
#include "core_reader/base/word.h"
#include "core_reader/hosts/crystal/crystal.h"
#include "core_reader/native/calls.h"

enum { STACK_SLOTS = 128, MAX_INSTANCE_SIZE = 1 << 24 };

struct value {
    enum { UNKNOWN, CONSTANT, NORMAL_MEMORY, ATOMIC_MEMORY } kind;
    uint64_t number; /* the constant, or the memory's size */
};

struct tracker {
    struct target *target;
    const struct arch *arch;
    struct value registers[MAX_REGISTERS], stack[STACK_SLOTS];
    struct value vector; /* the first word of a constant that the last instruction loaded */
    GArray *found;
    size_t allocations;
};

static struct value constant_at(const struct tracker *tracker, address at)
{
    uint64_t word = 0;
    return (struct value){target_peek(tracker->target, at, &word, WORD) ? CONSTANT : UNKNOWN, word};
}

static struct value in_register(const struct tracker *tracker, int number)
{
    return number == NO_REGISTER ? (struct value){0} : tracker->registers[number];
}

static struct value *stack_slot(struct tracker *tracker, const struct instruction *each)
{
    uint64_t index = (uint64_t)each->offset / WORD;
    bool is_slot = each->base == tracker->arch->stack_pointer && each->offset % WORD == 0;
    return is_slot && index < STACK_SLOTS ? &tracker->stack[index] : NULL;
}

static struct value load(struct tracker *tracker, const struct instruction *each)
{
    struct value base = in_register(tracker, each->base);
    if (stack_slot(tracker, each))
        return *stack_slot(tracker, each);
    if (base.kind == CONSTANT)
        return constant_at(tracker, base.number + (uint64_t)each->offset);
    return each->target ? constant_at(tracker, each->target) : (struct value){0};
}

static void store(struct tracker *tracker, const struct instruction *each, struct value value)
{
    struct value memory = in_register(tracker, each->base);
    struct allocation_site site = {each->start, (uint32_t)value.number, memory.number,
                                   memory.kind == ATOMIC_MEMORY};
    if (stack_slot(tracker, each))
        *stack_slot(tracker, each) = value;
    else if (memory.kind >= NORMAL_MEMORY && !each->offset && value.kind == CONSTANT && site.id)
        g_array_append_val(tracker->found, site);
}

static void call(struct tracker *tracker, const struct instruction *each)
{
    static const char *const normal[] = {"__crystal_malloc64", "GC_malloc", NULL};
    static const char *const atomic[] = {"__crystal_malloc_atomic64", "GC_malloc_atomic", NULL};
    struct value size = tracker->registers[tracker->arch->arguments[0]];
    for (unsigned i = 0; i < MAX_REGISTERS; i++) {
        if (!(tracker->arch->callee_saved >> i & 1))
            tracker->registers[i] = (struct value){0};
    }
    if (size.kind != CONSTANT || size.number < sizeof(uint32_t) || size.number > MAX_INSTANCE_SIZE)
        return;
    const char *callee = callee_before(tracker->target, each->end).symbol ?: "";
    size.kind = g_strv_contains(atomic, callee) ? ATOMIC_MEMORY : NORMAL_MEMORY;
    if (size.kind != ATOMIC_MEMORY && !g_strv_contains(normal, callee))
        return;
    tracker->registers[tracker->arch->crystal.result] = size;
    tracker->allocations++;
}

/* Optimised code stores the type id and the first variables at once, from a vector register. */
static void follow_other(struct tracker *tracker, const struct instruction *each,
                         struct value vector)
{
    if (each->target)
        tracker->vector = constant_at(tracker, each->target);
    else if (vector.kind == CONSTANT)
        store(tracker, each, vector);
    else if (in_register(tracker, each->reg).kind == CONSTANT)
        tracker->registers[each->reg] = (struct value){0};
}

static void follow(struct tracker *tracker, const struct instruction *each)
{
    struct value constant = {CONSTANT, (uint64_t)each->constant};
    struct value vector = tracker->vector;
    tracker->vector = (struct value){0};
    switch (each->operation) {
    case OP_ADD_CONSTANT: /* unoptimised code adds the size to a register that it has cleared */
        constant.kind = in_register(tracker, each->reg).kind == UNKNOWN ? CONSTANT : UNKNOWN;
        __attribute__((fallthrough));
    case OP_CONSTANT:
        tracker->registers[each->reg] = constant;
        break;
    case OP_ADDRESS:
        tracker->registers[each->reg] =
            (struct value){each->target ? CONSTANT : UNKNOWN, each->target};
        break;
    case OP_MOVE:
        tracker->registers[each->reg] = in_register(tracker, each->base);
        break;
    case OP_LOAD:
        tracker->registers[each->reg] = load(tracker, each);
        break;
    case OP_STORE:
        store(tracker, each, in_register(tracker, each->reg));
        break;
    case OP_STORE_CONSTANT:
        store(tracker, each, constant);
        break;
    case OP_CALL:
        call(tracker, each);
        break;
    case OP_JUMP:
    case OP_RETURN:
        memset(tracker->registers, 0, sizeof tracker->registers);
        break;
    default:
        follow_other(tracker, each, vector);
    }
}

GArray *crystal_allocation_sites(struct target *target, const GArray *code, size_t *allocations)
{
    struct tracker tracker = {target, target_arch(target),
                              .found = g_array_new(false, false, sizeof(struct allocation_site))};
    for (size_t i = 0; i < code->len; i++)
        follow(&tracker, &g_array_index(code, struct instruction, i));
    *allocations = tracker.allocations;
    return tracker.found;
}
