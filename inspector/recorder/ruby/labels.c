#include "inspector/recorder/ruby/labels.h"

#include "core_reader/ruby/conventions.h"
#include "inspector/recorder/ring/writer.h"

static struct bytes literal(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

static void append(struct text *text, struct bytes more)
{
    size_t room = sizeof text->bytes - 1 - text->length;
    size_t length = more.length < room ? more.length : room;
    memcpy(text->bytes + text->length, more.start, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

/* Whether a name is a constant's, unlike "#<Module:0x…>::Inner" or a temporary name. */
static bool is_permanent(struct bytes name)
{
    for (size_t i = 0; i < name.length; i++) {
        unsigned char each = (unsigned char)name.start[i];
        bool may_start = (each >= 'A' && each <= 'Z') || each >= 0x80;
        bool may_follow = (each >= 'a' && each <= 'z') || (each >= '0' && each <= '9') ||
                          each == '_' || each == ':';
        if (!may_start && !(may_follow && i > 0))
            return false;
    }
    return name.length > 0;
}

/* Appends "Orders#" or "Orders.". Returns false for a class or module that has no name yet. */
static bool append_owner(struct text *function, VALUE method)
{
    VALUE owner = api_word(method, METHOD_OWNER);
    VALUE attached = api_attached_object(owner);
    VALUE module = attached ?: owner;
    if (api_type(module) != T_CLASS && api_type(module) != T_MODULE)
        return true;
    struct bytes name = api_string(ruby.rb_mod_name(module));
    if (!is_permanent(name))
        return false;
    append(function, name);
    append(function, literal(attached ? "." : "#"));
    return true;
}

/* The "block (2 levels) in " of "rescue in block (2 levels) in parse". */
static struct bytes block_prefix(struct bytes label, struct bytes base)
{
    size_t length = label.length > base.length ? label.length - base.length : 0;
    const char *block = memmem(label.start, length, "block ", strlen("block "));
    return block ? (struct bytes){block, length - (size_t)(block - label.start)} : literal("");
}

uint32_t label_frame(const struct live_frame *frame, struct label *label, bool *may_change)
{
    struct text *function = &label->function;
    struct text *file = &label->file;
    VALUE code = frame->iseq ?: frame->method;
    struct bytes name = api_string(ruby.rb_profile_frame_method_name(code));
    bool is_in_method = name.length > 0 && frame->method;
    function->length = file->length = 0;
    function->bytes[0] = file->bytes[0] = '\0';
    if (frame->iseq) {
        name = api_string(ruby.rb_profile_frame_base_label(code));
        append(function, block_prefix(api_string(ruby.rb_profile_frame_label(code)), name));
        append(file, api_string(ruby.rb_profile_frame_path(code)));
    }
    *may_change = is_in_method && !append_owner(function, frame->method);
    append(function, name.length ? name : literal("(unnamed)"));
    if (!frame->iseq)
        return ring_add_frame(function->bytes, NULL, 0, true);
    int line = frame->pc ? ruby.rb_iseq_line_no(frame->iseq, frame->position) : 0;
    return ring_add_frame(function->bytes, file->bytes, line, ruby_file_is_library(file->bytes));
}
