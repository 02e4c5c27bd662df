#include "core_reader/ruby/frames.h"

#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/reader.h"
#include "core_reader/ruby/threads.h"

enum { MAX_FRAMES = 1 << 20, MAX_NESTING = 1000 };

enum code_type { CODE_METHOD = 1, CODE_BLOCK, CODE_CLASS, CODE_RESCUE, CODE_ENSURE, CODE_EVAL };

GArray *context_frames(struct vm *vm, address context)
{
    GArray *frames = g_array_new(false, false, sizeof(struct control_frame));
    address stack = vm_word(vm, context + CONTEXT_STACK);
    address end = stack + vm_word(vm, context + CONTEXT_STACK_WORDS) * WORD;
    address top = vm_word(vm, context + CONTEXT_FRAME);
    size_t size = vm->layout->code.frame_size;
    if (!stack || !top)
        return frames;
    if (top < stack || top > end || (end - top) % size || (end - top) / size > MAX_FRAMES)
        vm_fail(vm, error_new("the VM's stack at %#" PRIx64 " is broken.", stack));
    for (address at = top; at < end && !vm->failure; at += size) {
        struct control_frame frame;
        vm_read(vm, at, &frame, sizeof frame);
        g_array_append_val(frames, frame);
    }
    return frames;
}

address iseq_body(struct vm *vm, uint64_t iseq)
{
    struct object object = object_at(vm, iseq);
    return imemo_type_of(vm, &object) == IMEMO_ISEQ ? field_of(vm, &object, ISEQ_BODY) : 0;
}

/* Counts the line table's entries that begin at or before a position. The index (succ_index_table)
 * stores that count for the first 54 positions, and then a bit vector in blocks of 512 bits. */
static uint64_t rank_of(struct vm *vm, address index, uint64_t position)
{
    enum { DIRECT = 54, DIRECT_PER_WORD = 9, DIRECT_BITS = 7, BLOCK = 512, PART_BITS = 9 };
    if (position < DIRECT)
        return vm_word(vm, index + position / DIRECT_PER_WORD * WORD) >>
                   (position % DIRECT_PER_WORD * DIRECT_BITS) &
               ((1 << DIRECT_BITS) - 1);
    struct {
        uint32_t base;
        uint64_t part_ranks, bits[BLOCK / 64];
    } block;
    position -= DIRECT;
    vm_read(vm, index + DIRECT / DIRECT_PER_WORD * WORD + position / BLOCK * sizeof block, &block,
            sizeof block);
    uint64_t part = position % BLOCK / 64;
    uint64_t before = part ? block.part_ranks >> ((part - 1) * PART_BITS) & (BLOCK - 1) : 0;
    return block.base + before + __builtin_popcountll(block.bits[part] << (63 - position % 64));
}

/* The line table's entry for the instruction before pc, or 0. */
static address line_entry(struct vm *vm, address body, address pc)
{
    enum { ENTRY_SIZE = 12 };
    const struct code_layout *layout = &vm->layout->code;
    uint64_t position = (pc - vm_word(vm, body + BODY_CODE)) / WORD;
    uint32_t count = vm_int(vm, body + layout->line_count);
    /* Compiled code does not always keep the innermost frame's pc. */
    if (count == 0 || position > vm_int(vm, body + BODY_CODE_WORDS))
        return 0;
    uint64_t rank =
        count == 1 ? 1
                   : rank_of(vm, vm_word(vm, body + layout->line_index), position - (position > 0));
    if (rank == 0 || rank > count)
        return 0;
    return vm_word(vm, body + layout->lines) + (rank - 1) * ENTRY_SIZE;
}

int code_line(struct vm *vm, address body, address pc)
{
    address entry = line_entry(vm, body, pc);
    return entry ? (int)vm_int(vm, entry) : 0;
}

int code_first_line(struct vm *vm, address body)
{
    int line = (int)vm_int(vm, body + BODY_FIRST_LINE);
    return vm->layout->code.first_line_is_fixnum ? line >> 1 : line;
}

/* Ruby stores either the path, or an array of the path and the real path. */
const char *code_path(struct vm *vm, address body)
{
    uint64_t path = vm_word(vm, body + BODY_PATH);
    return string_text(vm, array_element(vm, path, 0) ?: path);
}

address outer_env(struct vm *vm, address env)
{
    bool is_outermost = vm_word(vm, env + ENV_FLAGS) & ENV_IS_LOCAL;
    return is_outermost ? 0 : vm_word(vm, env + ENV_PREVIOUS) & ~(address)ENV_PREVIOUS_TAG;
}

/* The method entry of an environment or of the nearest enclosing one, or 0. */
static address method_in(struct vm *vm, address env)
{
    enum { SVAR_METHOD = 8 };
    for (size_t i = 0; i < MAX_NESTING && env; i++) {
        struct object entry = object_at(vm, vm_word(vm, env + ENV_METHOD));
        if (imemo_type_of(vm, &entry) == IMEMO_SVAR)
            entry = object_at(vm, field_of(vm, &entry, SVAR_METHOD));
        if (imemo_type_of(vm, &entry) == IMEMO_METHOD_ENTRY)
            return entry.at;
        env = outer_env(vm, env);
    }
    return 0;
}

/* Appends "Orders#" or "Orders.", if the method's owner has a permanent name. */
static void append_owner(struct vm *vm, address method, GString *label)
{
    struct object owner = object_at(vm, method ? vm_word(vm, method + METHOD_OWNER) : 0);
    bool is_class_method = is_singleton(vm, &owner);
    if (is_class_method)
        owner = object_at(vm, class_attached(vm, owner.at));
    const char *name = is_module(&owner) ? class_name(vm, owner.at) : NULL;
    if (name && *name != '#')
        g_string_append_printf(label, "%s%c", name, is_class_method ? '.' : '#');
}

static void append_c_label(struct vm *vm, address method, GString *label)
{
    address definition = method ? vm_word(vm, method + METHOD_DEFINITION) : 0;
    append_owner(vm, method, label);
    const char *name =
        definition ? serial_name(vm, serial_of(vm_word(vm, definition + DEFINITION_ORIGINAL_ID)))
                   : NULL;
    g_string_append(label, name ?: "(C function)");
}

static enum code_type code_type_of(struct vm *vm, address body)
{
    return vm_int(vm, body + BODY_TYPE);
}

static bool is_handler(enum code_type type)
{
    return type == CODE_RESCUE || type == CODE_ENSURE;
}

static void append_ruby_label(struct vm *vm, address body, address method, GString *label)
{
    enum code_type type = code_type_of(vm, body);
    if (is_handler(type) && !vm->layout->code.hides_rescue_frames)
        g_string_append(label, type == CODE_RESCUE ? "rescue in " : "ensure in ");
    int blocks = 0;
    for (size_t i = 0; i < MAX_NESTING; i++, type = code_type_of(vm, body)) {
        address parent = iseq_body(vm, vm_word(vm, body + vm->layout->code.parent));
        if (!parent || !(type == CODE_BLOCK || type == CODE_EVAL || is_handler(type)))
            break;
        blocks += type == CODE_BLOCK;
        body = parent;
    }
    if (blocks)
        g_string_append_printf(label, blocks == 1 ? "block in " : "block (%d levels) in ", blocks);
    if (type == CODE_METHOD)
        append_owner(vm, method, label);
    g_string_append(label, string_text(vm, vm_word(vm, body + BODY_LABEL)) ?: "(unnamed)");
}

const char *code_label(struct vm *vm, address body, address env)
{
    g_autoptr(GString) label = g_string_new(NULL);
    if (body)
        append_ruby_label(vm, body, method_in(vm, env), label);
    else
        append_c_label(vm, method_in(vm, env), label);
    return intern_bytes(label->str);
}

uint32_t local_count(struct vm *vm, address body)
{
    return body ? vm_int(vm, body + vm->layout->code.local_count) : 0;
}

const char *local_name(struct vm *vm, address body, uint64_t index)
{
    address names = vm_word(vm, body + vm->layout->code.local_names);
    return serial_name(vm, serial_of(vm_word(vm, names + index * WORD)));
}

/* Newer series show some methods that are built into Ruby as if they were written in C. */
static bool is_shown_as_c(struct vm *vm, address body, const char *path)
{
    enum { TRACES_AS_C = 0x08 };
    const struct code_layout *layout = &vm->layout->code;
    if (layout->hides_internal_frames)
        return path && g_str_has_prefix(path, "<internal:");
    return layout->builtin_attributes &&
           vm_int(vm, body + layout->builtin_attributes) & TRACES_AS_C;
}

struct backtrace {
    struct vm *vm;
    GArray *frames;
    size_t unlocated; /* how many of the last frames need their caller's file and line */
    bool skips_next;
};

static void add_c_frame(struct backtrace *backtrace, const char *label)
{
    frames_append(backtrace->frames, (struct frame){.function = label, .is_library = true});
    backtrace->unlocated++;
}

static void add_ruby_frame(struct backtrace *backtrace, const struct control_frame *control,
                           address body)
{
    struct vm *vm = backtrace->vm;
    GArray *frames = backtrace->frames;
    struct frame frame = {code_label(vm, body, control->env), code_path(vm, body),
                          code_line(vm, body, control->pc)};
    if (is_shown_as_c(vm, body, frame.file)) {
        if (vm->layout->code.hides_internal_frames) {
            g_array_set_size(frames, frames->len - backtrace->unlocated);
            backtrace->unlocated = 0;
        }
        add_c_frame(backtrace, frame.function);
        return;
    }
    for (; backtrace->unlocated; backtrace->unlocated--) {
        struct frame *callee =
            &g_array_index(frames, struct frame, frames->len - backtrace->unlocated);
        callee->file = frame.file;
        callee->line = frame.line;
    }
    frame.is_library = !frame.file || ruby_file_is_library(frame.file);
    frames_append(frames, frame);
}

void backtrace_append(struct vm *vm, address context, GArray *frames)
{
    g_autoptr(GArray) controls = context_frames(vm, context);
    struct backtrace backtrace = {vm, frames};
    for (size_t i = 0; i + 1 < controls->len && !vm->failure; i++) {
        const struct control_frame *control = &g_array_index(controls, struct control_frame, i);
        address body = control->pc ? iseq_body(vm, control->iseq) : 0;
        /* The innermost frame may be only partly pushed. */
        if (i > 0 && (!control->env || (control->pc && control->iseq && !body))) {
            vm_fail(vm, error_new("one of its frames, or that frame's code, is broken."));
        } else if (!control->iseq) {
            add_c_frame(&backtrace, code_label(vm, 0, control->env));
        } else if (body) {
            if (!backtrace.skips_next)
                add_ruby_frame(&backtrace, control, body);
            backtrace.skips_next =
                vm->layout->code.hides_rescue_frames && is_handler(code_type_of(vm, body));
        }
    }
}

/* If the pc lags (see layout.h), the next instruction is the one running, unless it is an `end`. */
static address running_pc(struct vm *vm, address body, address pc)
{
    enum { ENTRY_EVENTS = 8 };
    address next = vm->layout->code.pc_lags ? line_entry(vm, body, pc + WORD) : 0;
    return next && !(vm_int(vm, next + ENTRY_EVENTS) & RUBY_EVENTS_OF_LEAVING) ? pc + WORD : pc;
}

struct error *ruby_read_running_frames(struct vm *vm, GArray *frames)
{
    address context = running_context(vm);
    g_autoptr(GArray) controls = context ? context_frames(vm, context) : NULL;
    bool follows_clause = false;
    for (size_t i = 0; controls && i + 1 < controls->len && !vm->failure; i++) {
        const struct control_frame *control = &g_array_index(controls, struct control_frame, i);
        address body = control->pc ? iseq_body(vm, control->iseq) : 0;
        if (control->iseq && !body)
            continue;
        struct frame frame = {code_label(vm, body, control->env), .is_library = true};
        bool is_clause = body && is_handler(code_type_of(vm, body));
        if (is_clause && !vm->layout->code.hides_rescue_frames)
            frame.function += strlen("rescue in "); /* or "ensure in " */
        if (body) {
            frame.file = code_path(vm, body) ?: "";
            frame.line = code_line(vm, body, i ? control->pc : running_pc(vm, body, control->pc));
            frame.is_library = ruby_file_is_library(frame.file);
        }
        if (!follows_clause)
            frames_append(frames, frame);
        follows_clause = is_clause;
    }
    return vm_take_failure(vm);
}
