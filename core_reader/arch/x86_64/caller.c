/* Unwinds a frame that has no unwinding table, by following what its code does to the stack. */
#include "core_reader/arch/x86_64/x86_64.h"
#include "core_reader/base/word.h"

enum { MAX_PATHS = 64, MAX_STEPS = 4096 };

/* An instruction, with the kinds that only unwinding needs. */
struct step {
    struct instruction instruction;
    int popped; /* a register, or NO_REGISTER */
    bool is_leave, is_trap;
    int64_t growth; /* of the stack, by a push or by adding a constant */
};

static bool decode_step(const struct memory_reader *memory, uint64_t at, struct step *step)
{
    enum { REX_B = 0x41, REX_W = 0x48, POP = 0x58, LEAVE = 0xc9, HALT = 0xf4 };
    enum { PUSH_WORD = 0x68, PUSH_BYTE = 0x6a, GROUP_5 = 0xff, PUSH_MEMORY = 6 };
    enum { WITH_WORD = 0x81, WITH_BYTE = 0x83, SUBTRACT_FROM_SP = 0xec };
    static const uint8_t numbers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};
    uint8_t code[LONGEST_INSTRUCTION];
    const struct instruction *instruction = &step->instruction;
    *step = (struct step){.popped = NO_REGISTER};
    if (!memory->read(memory->context, at, code, sizeof code) ||
        !x86_decode(code, sizeof code, at, &step->instruction))
        return false;
    const uint8_t *opcode = code + (code[0] == REX_B);
    if ((*opcode & ~7) == POP)
        step->popped = opcode > code ? R8 + (*opcode & 7) : numbers[*opcode & 7];
    step->is_leave = code[0] == LEAVE;
    step->is_trap = code[0] == HALT;
    if (instruction->operation == OP_PUSH || code[0] == PUSH_WORD || code[0] == PUSH_BYTE ||
        (opcode[0] == GROUP_5 && (opcode[1] >> 3 & 7) == PUSH_MEMORY))
        step->growth = WORD;
    else if (instruction->operation == OP_ADD_CONSTANT && instruction->reg == RSP)
        step->growth = -instruction->constant;
    else if (code[0] == REX_W && (code[1] == WITH_WORD || code[1] == WITH_BYTE) &&
             code[2] == SUBTRACT_FROM_SP)
        step->growth = instruction->constant;
    return true;
}

static bool read_word(const struct memory_reader *memory, uint64_t at, uint64_t *word)
{
    return memory->read(memory->context, at, word, sizeof *word);
}

static bool is_return_address(const struct memory_reader *memory, uint64_t pc)
{
    enum { SHORTEST_CALL = 2, LONGEST_CALL = 7 };
    struct step step;
    for (uint64_t size = SHORTEST_CALL; size <= LONGEST_CALL; size++) {
        if (decode_step(memory, pc - size, &step) && step.instruction.operation == OP_CALL &&
            step.instruction.end == pc)
            return true;
    }
    return arch_is_signal_return(&x86_64_arch, memory, pc);
}

/* Does what a return instruction does, if a return address is on top of the stack. */
static bool take_return(const struct memory_reader *memory, struct registers *registers)
{
    registers->sp += WORD;
    return read_word(memory, registers->sp - WORD, &registers->pc) &&
           is_return_address(memory, registers->pc);
}

static bool leave_signal_handler(const struct memory_reader *memory, struct registers *registers)
{
    enum { CONTEXT_REGISTERS = 40 }; /* their offset in the kernel's struct ucontext */
    static const uint8_t order[] = {R8,  R9,  R10, R11, R12, R13, R14, R15, RDI,
                                    RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP};
    uint64_t saved[sizeof order];
    if (!memory->read(memory->context, registers->sp + CONTEXT_REGISTERS, saved, sizeof saved))
        return false;
    for (size_t i = 0; i < sizeof order; i++)
        registers->by_number[order[i]] = saved[i];
    registers->sp = registers->by_number[RSP];
    registers->pc = registers->by_number[RIP];
    return true;
}

/* For a function that only grows its frame before it reaches the pc. This covers the functions
 * that never return, such as abort. */
static bool undo_prologue(const struct memory_reader *memory, uint64_t function,
                          struct registers *registers)
{
    int64_t depth = 0;
    int64_t saved_at[R15 + 1] = {0}; /* the depth at which each register was first pushed */
    struct step step;
    for (uint64_t at = function; at != registers->pc; at = step.instruction.end) {
        const struct instruction *instruction = &step.instruction;
        if (at > registers->pc || !decode_step(memory, at, &step) || step.growth < 0 ||
            step.popped != NO_REGISTER || instruction->operation == OP_RETURN ||
            (instruction->operation == OP_MOVE && instruction->base == RSP &&
             instruction->reg == RBP && depth == WORD))
            return false;
        depth += step.growth;
        if (instruction->operation == OP_PUSH && !saved_at[instruction->reg])
            saved_at[instruction->reg] = depth;
    }
    registers->sp += (uint64_t)depth;
    for (int i = 0; i <= R15; i++) {
        if (saved_at[i])
            read_word(memory, registers->sp - (uint64_t)saved_at[i], &registers->by_number[i]);
    }
    return take_return(memory, registers);
}

/* One way through the rest of a function. */
struct path {
    struct registers registers;
    uint64_t frame_pointer;
    uint64_t pushed_up_to; /* the pushes of this path are not in memory */
};

static void pop(const struct memory_reader *memory, struct path *path, int number)
{
    struct registers *registers = &path->registers;
    if (registers->sp >= path->pushed_up_to)
        read_word(memory, registers->sp, &registers->by_number[number]);
    registers->sp += WORD;
}

static void follow(const struct memory_reader *memory, struct path *path, const struct step *step)
{
    const struct instruction *instruction = &step->instruction;
    struct registers *registers = &path->registers;
    bool is_copy = instruction->operation == OP_MOVE || instruction->operation == OP_ADDRESS;
    if (instruction->operation == OP_PUSH && registers->sp > path->pushed_up_to)
        path->pushed_up_to = registers->sp;
    registers->sp -= (uint64_t)step->growth;
    if (is_copy && instruction->reg == RBP && instruction->base == RSP)
        path->frame_pointer = registers->sp + (uint64_t)instruction->offset;
    if (step->is_leave || (is_copy && instruction->reg == RSP && instruction->base == RBP))
        registers->sp = path->frame_pointer + (uint64_t)instruction->offset;
    if (step->is_leave || step->popped != NO_REGISTER)
        pop(memory, path, step->is_leave ? RBP : step->popped);
    registers->pc = is_direct(instruction, OP_JUMP) ? instruction->target : instruction->end;
}

struct search {
    struct path paths[MAX_PATHS];
    uint64_t starts[MAX_PATHS];
    size_t count;
};

static void add_path(struct search *search, struct path path, uint64_t start)
{
    for (size_t i = 0; i < search->count; i++) {
        if (search->starts[i] == start)
            return;
    }
    if (search->count == MAX_PATHS)
        return;
    path.registers.pc = search->starts[search->count] = start;
    search->paths[search->count++] = path;
}

/* Follows a path up to its first jump or branch, and adds the paths that lead on from there. */
static bool reaches_return(const struct memory_reader *memory, struct search *search,
                           struct path *path)
{
    struct step step;
    for (size_t i = 0; i < MAX_STEPS && decode_step(memory, path->registers.pc, &step); i++) {
        const struct instruction *instruction = &step.instruction;
        if (instruction->operation == OP_RETURN)
            return take_return(memory, &path->registers);
        if (step.is_trap || is_indirect_jump(instruction))
            break;
        follow(memory, path, &step);
        if (jump_target(instruction)) {
            add_path(search, *path, path->registers.pc);
            add_path(search, *path, instruction->target);
            break;
        }
    }
    return false;
}

/* Searches breadth first, so that a path that runs on after a call of abort is unlikely to win. */
static bool run_to_return(const struct memory_reader *memory, struct registers *registers)
{
    struct search search = {.count = 0};
    add_path(&search, (struct path){*registers, registers->by_number[RBP]}, registers->pc);
    for (size_t i = 0; i < search.count; i++) {
        if (reaches_return(memory, &search, &search.paths[i])) {
            *registers = search.paths[i].registers;
            return true;
        }
    }
    return false;
}

bool x86_find_caller(const struct memory_reader *memory, uint64_t function,
                     struct registers *registers)
{
    struct registers caller = *registers;
    if (arch_is_signal_return(&x86_64_arch, memory, registers->pc))
        return leave_signal_handler(memory, registers);
    if (function && undo_prologue(memory, function, &caller))
        *registers = caller;
    else if (!run_to_return(memory, registers))
        return false;
    registers->by_number[RSP] = registers->sp;
    return true;
}
