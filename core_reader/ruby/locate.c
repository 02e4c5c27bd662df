/* Finds the VM and its object space by following the loads of the exported rb_gc_count, which
 * returns vm->objspace->profile.count. Patch releases move both fields, and no symbol gives their
 * offsets. The same loads give the VM's address, so its symbol is not looked up. */
#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/reader.h"
#include "core_reader/target/instructions.h"

enum { MAX_CODE_SIZE = 128, MAX_CALL_DEPTH = 4, MAX_SHIFT = 1024 };

/* The state of emulating a function that only follows a chain of pointers. */
struct trace {
    struct vm *vm;
    uint64_t value;
    address bases[2]; /* the base addresses of the last two loads, the latest first */
    int64_t offset;   /* of the latest load */
};

static bool is_field_load(const struct arch *arch, const struct instruction *instruction)
{
    return instruction->operation == OP_LOAD && instruction->is_word &&
           instruction->base != NO_REGISTER && instruction->base != arch->stack_pointer &&
           instruction->base != arch->frame_pointer;
}

static void record_load(struct trace *trace, address base, int64_t offset)
{
    trace->bases[1] = trace->bases[0];
    trace->bases[0] = base;
    trace->offset = offset;
    trace->value = vm_peek_word(trace->vm, base + (address)offset);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static void follow(struct trace *trace, address function, int depth)
{
    g_autoptr(GArray) code =
        instructions_in(trace->vm->target, (struct range){function, function + MAX_CODE_SIZE});
    for (size_t i = 0; i < code->len && depth < MAX_CALL_DEPTH; i++) {
        const struct instruction *instruction = &g_array_index(code, struct instruction, i);
        enum operation operation = instruction->operation;
        address target = instruction->target;
        if (operation == OP_RETURN)
            return;
        if (target && operation == OP_ADDRESS) {
            trace->value = target;
        } else if (target && operation == OP_LOAD) {
            record_load(trace, target, 0);
        } else if (is_field_load(target_arch(trace->vm->target), instruction)) {
            record_load(trace, trace->value, instruction->offset);
        } else if (target && (operation == OP_CALL || operation == OP_JUMP)) {
            follow(trace, instruction->is_indirect ? vm_peek_word(trace->vm, target) : target,
                   depth + 1);
            if (operation == OP_JUMP)
                return;
        }
    }
}

static bool is_vm(struct vm *vm)
{
    address main_thread = vm_peek_word(vm, vm->at + VM_MAIN_THREAD);
    return main_thread && vm_peek_word(vm, main_thread + THREAD_VM) == vm->at;
}

/* Checks each heap's slot size, and that the minor and major counts add up to the total. They may
 * be off by one, since Ruby increments them at different moments. */
static bool is_object_space(struct vm *vm)
{
    const struct space_layout *layout = &vm->layout->space;
    for (size_t i = 0; i < layout->heap_count; i++) {
        uint16_t slot_size = vm_int(vm, vm->space + layout->heaps + i * layout->heap_size);
        if (slot_size != BASE_SLOT_SIZE << i)
            return false;
    }
    uint64_t difference = space_word(vm, layout->count) -
                          space_word_before_count(vm, BEFORE_COUNT_MINOR) -
                          space_word_before_count(vm, BEFORE_COUNT_MAJOR);
    return ABS(vm->shift) <= MAX_SHIFT && difference + 1 <= 2;
}

static struct error *locate(struct vm *vm)
{
    const char *name = target_info(vm->target)->name;
    struct symbol function;
    if (!target_symbol(vm->target, "rb_gc_count", &function) ||
        !target_data_segment(vm->target, function.start, &vm->data))
        return error_new("the Ruby in %s does not export rb_gc_count, as a stock one does.", name);
    struct trace trace = {vm};
    follow(&trace, function.start, 0);
    vm->at = trace.bases[1];
    vm->space = trace.bases[0];
    vm->shift = trace.offset - vm->layout->space.count;
    if (!vm->at || !vm->space || !is_vm(vm))
        return error_advise(error_new("the Ruby VM of %s cannot be found.", name),
                            "It may not have started yet, or have ended; or the core lacks its "
                            "memory. A Ruby built with --with-modular-gc cannot be read.");
    bool is_known = is_object_space(vm);
    TRY(vm_take_failure(vm));
    if (!is_known)
        return error_advise(
            error_new("the collector of %s is not laid out as that of a stock Ruby %d.%d is.", name,
                      vm->layout->major, vm->layout->minor),
            "gcwhy reads the default builds of Ruby " RUBY_SUPPORTED_VERSIONS ".");
    return NULL;
}

struct error *ruby_open_vm(struct program *program, struct vm **vm)
{
    *vm = g_new(struct vm, 1);
    **vm = (struct vm){.target = program->target,
                       .layout = ((struct ruby_program *)program)->layout,
                       .names = g_hash_table_new(NULL, NULL),
                       .class_names = g_hash_table_new(NULL, NULL),
                       .field_lists = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return locate(*vm);
}

struct error *ruby_open_at_stop(struct program *program, struct vm **vm)
{
    if (succeeded(ruby_open_vm(program, vm)))
        return NULL;
    g_clear_pointer(vm, vm_destroy);
    TRY(target_refresh(program->target));
    return ruby_open_vm(program, vm);
}

void vm_destroy(struct vm *vm)
{
    g_clear_pointer(&vm->failure, error_destroy);
    g_clear_pointer(&vm->pointers, g_array_unref);
    g_clear_pointer(&vm->generic_ivars, g_hash_table_unref);
    g_hash_table_unref(vm->names);
    g_hash_table_unref(vm->class_names);
    g_hash_table_unref(vm->field_lists);
    g_free(vm);
}
