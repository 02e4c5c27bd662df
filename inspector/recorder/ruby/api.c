#include "inspector/recorder/ruby/api.h"

#include "core_reader/ruby/conventions.h"
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/recorder_message.h"

#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    OBJECT_FLAGS = 0,
    IMMEDIATE_MASK = 7,

    STRING_IS_NOT_EMBEDDED = 2 << USER_FLAG_SHIFT,
    STRING_LENGTH = 16,
    STRING_CONTENT = 24, /* the bytes, or a pointer to them */
    /* Embedded strings in Ruby 3.1. */
    SHORT_STRING_LENGTH_SHIFT = 14,
    SHORT_STRING_CONTENT = 16,

    CONTEXT_INTERRUPTS = 32,

    HOOK_IS_SAFE = 1,
    HOOK_TAKES_TRACE_ARG = 4,
};

struct ruby_api ruby;

#define IMPORT(name) #name, &ruby.name

static const struct {
    const char *name;
    void *member;
    bool is_optional;
} IMPORTS[] = {
    {IMPORT(rb_cObject)},
    {IMPORT(rb_mGC)},
    {IMPORT(ruby_init)},
    {IMPORT(ruby_setup)},
    {IMPORT(rb_protect)},
    {IMPORT(rb_set_errinfo)},
    {IMPORT(rb_intern)},
    {IMPORT(rb_id2sym)},
    {IMPORT(rb_const_get)},
    {IMPORT(rb_hash_fetch)},
    {IMPORT(rb_add_event_hook2)},
    {IMPORT(rb_set_end_proc)},
    {IMPORT(rb_gc_disable)},
    {IMPORT(rb_gc_enable)},
    {IMPORT(rb_data_typed_object_wrap)},
    {IMPORT(rb_gc_register_mark_object)},
    {IMPORT(ruby_xmalloc)},
    {IMPORT(ruby_xmalloc2)},
    {IMPORT(ruby_xcalloc)},
    {IMPORT(ruby_xrealloc)},
    {IMPORT(ruby_xrealloc2)},
    {IMPORT(ruby_xfree)},
    {IMPORT(ruby_thread_has_gvl_p)},
    {IMPORT(rb_remove_event_hook)},
    {IMPORT(ruby_stack_check)},
    {IMPORT(rb_gc_count)},
    {IMPORT(rb_during_gc)},
    {IMPORT(rb_gc_location)},
    {IMPORT(rb_obj_memsize_of)},
    {IMPORT(rb_thread_current)},
    {IMPORT(rb_gc_stat)},
    {IMPORT(rb_gc_latest_gc_info)},
    {IMPORT(rb_tracearg_object)},
    {IMPORT(rb_profile_frames)},
    {IMPORT(rb_profile_frame_path)},
    {IMPORT(rb_profile_frame_label)},
    {IMPORT(rb_profile_frame_base_label)},
    {IMPORT(rb_profile_frame_method_name)},
    {IMPORT(rb_iseq_line_no)},
    {IMPORT(rb_mod_name)},
    {IMPORT(rb_attr_get)},
    {IMPORT(rb_postponed_job_register_one), .is_optional = true},
    {IMPORT(ruby_single_main_ractor), .is_optional = true},
    {IMPORT(rb_iseq_event_flags), .is_optional = true},
    {IMPORT(rb_class_attached_object), .is_optional = true},
};

/* These Ruby symbols are static, so they are never freed or moved. */
struct symbol {
    const char *name;
    VALUE value;
};

enum { COUNTER_MAJORS, COUNTER_COMPACTIONS, COUNTER_PAGES, COUNTER_FREED_PAGES };
static struct symbol counters[] = {
    {"major_gc_count"}, {"compact_count"}, {"heap_allocated_pages"}, {"total_freed_pages"}};

enum { KEY_STATE, KEY_GC_BY, KEY_MAJOR_BY };
static struct symbol keys[] = {{"state"}, {"gc_by"}, {"major_by"}};
static struct symbol states[] = {{"none"}, {"marking"}, {"sweeping"}};
static struct symbol reasons[] = {{"newobj"}, {"malloc"}, {"method"}, {"capi"},  {"stress"},
                                  {"nofree"}, {"oldgen"}, {"shady"},  {"force"}, {"oldmalloc"}};
static ID attached_id;

static bool refuse(const char *reason_start, const char *detail)
{
    char reason[REFUSAL_SIZE];
    (void)snprintf(reason, sizeof reason, "it runs Ruby %.16s, %s%s", ruby.version, reason_start,
                   detail);
    host_refuse(reason);
    return false;
}

bool api_find(void)
{
    const int *api_version = loader_symbol(RTLD_DEFAULT, "ruby_api_version");
    ruby.version = loader_symbol(RTLD_DEFAULT, "ruby_version");
    if (!api_version || !ruby.version)
        return false;
    ruby.layout = ruby_layout_of(api_version[0], api_version[1]);
    if (!ruby.layout)
        return refuse("and gcwhy knows ", RUBY_SUPPORTED_VERSIONS);
    for (size_t i = 0; i < COUNT(IMPORTS); i++) {
        void *found = loader_symbol(RTLD_DEFAULT, IMPORTS[i].name);
        if (!found && !IMPORTS[i].is_optional)
            return refuse("but does not export ", IMPORTS[i].name);
        memcpy(IMPORTS[i].member, &found, sizeof found);
    }
    return true;
}

static VALUE symbol_named(const char *name)
{
    return ruby.rb_id2sym(ruby.rb_intern(name));
}

static void intern_all(struct symbol *symbols, size_t count)
{
    for (size_t i = 0; i < count; i++)
        symbols[i].value = symbol_named(symbols[i].name);
}

/* Raises if Ruby runs another collector than its default, which lacks these keys. */
static VALUE warm_up(VALUE unused)
{
    intern_all(counters, COUNT(counters));
    intern_all(keys, COUNT(keys));
    intern_all(states, COUNT(states));
    intern_all(reasons, COUNT(reasons));
    if (!ruby.rb_class_attached_object)
        attached_id = ruby.rb_intern("__attached__");
    for (size_t i = 0; i < COUNT(counters); i++)
        ruby.rb_gc_stat(counters[i].value);
    for (size_t i = 0; i < COUNT(keys); i++)
        ruby.rb_gc_latest_gc_info(keys[i].value);
    VALUE constants = ruby.rb_const_get(*ruby.rb_mGC, ruby.rb_intern("INTERNAL_CONSTANTS"));
    VALUE fixnum = ruby.rb_hash_fetch(constants, symbol_named("HEAP_PAGE_SIZE"));
    ruby.page_size = (int64_t)(fixnum >> 1);
    return unused;
}

static VALUE layouts_match(VALUE unused)
{
    (void)unused;
    VALUE object = *ruby.rb_cObject;
    return api_string_is(ruby.rb_mod_name(object), "Object") && !api_attached_object(object) &&
           api_attached_object(api_word(object, OBJECT_CLASS)) == object;
}

bool api_pages_match(void)
{
    VALUE object = *ruby.rb_cObject;
    const struct space_layout *layout = &ruby.layout->space;
    return ruby.page_size == layout->page_size && api_slot_size(object) % BASE_SLOT_SIZE == 0 &&
           object - api_word(api_page_of(object), layout->page_start) < layout->page_size;
}

/* False if the function returns 0 or raises. */
static bool call_protected(VALUE (*function)(VALUE))
{
    int has_raised = 0;
    VALUE result = ruby.rb_protect(function, true, &has_raised);
    if (has_raised)
        ruby.rb_set_errinfo(ruby.layout->value.nil);
    return !has_raised && result;
}

bool api_prepare(void)
{
    if (!call_protected(warm_up))
        return refuse("but not with ", "its default collector");
    return call_protected(layouts_match) || refuse("but is not laid out as ", "a stock build is");
}

void api_flag_postponed_jobs(uint64_t context)
{
    __atomic_fetch_or((uint32_t *)(context + CONTEXT_INTERRUPTS), INTERRUPT_FOR_JOBS,
                      __ATOMIC_SEQ_CST);
}

void api_add_hook(ruby_hook *hook, uint32_t events)
{
    ruby.rb_add_event_hook2(hook, events, ruby.layout->value.nil,
                            HOOK_IS_SAFE | HOOK_TAKES_TRACE_ARG);
}

int64_t ruby_host_heap_size(void)
{
    return (int64_t)ruby.rb_gc_stat(counters[COUNTER_PAGES].value) * ruby.page_size;
}

uint64_t api_freed_pages(void)
{
    return ruby.rb_gc_stat(counters[COUNTER_FREED_PAGES].value);
}

VALUE api_running_context(void)
{
    VALUE object = ruby.rb_thread_current();
    VALUE thread = api_type(object) == T_DATA ? api_word(object, DATA_POINTER) : 0;
    return thread ? api_word(thread, ruby.layout->thread.context) : 0;
}

enum gc_state api_gc_state(void)
{
    VALUE state = ruby.rb_gc_latest_gc_info(keys[KEY_STATE].value);
    if (state == states[STATE_NONE].value)
        return STATE_NONE;
    return state == states[STATE_MARKING].value ? STATE_MARKING : STATE_SWEEPING;
}

struct ruby_progress ruby_host_progress(void)
{
    return (struct ruby_progress){
        ruby.rb_gc_count(), ruby.rb_gc_stat(counters[COUNTER_MAJORS].value),
        ruby.rb_gc_stat(counters[COUNTER_COMPACTIONS].value), api_gc_state()};
}

static const char *reason_under(int key)
{
    VALUE reason = ruby.rb_gc_latest_gc_info(keys[key].value);
    for (size_t i = 0; i < COUNT(reasons); i++) {
        if (reasons[i].value == reason)
            return reasons[i].name;
    }
    return NULL;
}

const char *ruby_host_gc_by(void)
{
    return reason_under(KEY_GC_BY);
}

const char *ruby_host_major_by(void)
{
    return reason_under(KEY_MAJOR_BY);
}

enum ruby_type api_type(VALUE value)
{
    if (!value || value & IMMEDIATE_MASK || value == ruby.layout->value.nil)
        return T_NONE;
    return api_word(value, OBJECT_FLAGS) & T_MASK;
}

struct bytes api_string(VALUE string)
{
    if (api_type(string) != T_STRING)
        return (struct bytes){"", 0};
    VALUE flags = api_word(string, OBJECT_FLAGS);
    size_t length = api_word(string, STRING_LENGTH);
    if (flags & STRING_IS_NOT_EMBEDDED)
        return (struct bytes){(const char *)api_word(string, STRING_CONTENT), length};
    uint64_t length_mask = ruby.layout->value.string_length_mask;
    if (length_mask)
        return (struct bytes){(const char *)string + SHORT_STRING_CONTENT,
                              (flags & length_mask) >> SHORT_STRING_LENGTH_SHIFT};
    return (struct bytes){(const char *)string + STRING_CONTENT, length};
}

bool api_string_is(VALUE string, const char *text)
{
    struct bytes bytes = api_string(string);
    return bytes.length == strlen(text) && memcmp(bytes.start, text, bytes.length) == 0;
}

VALUE api_attached_object(VALUE module)
{
    if (api_type(module) != T_CLASS ||
        !(api_word(module, OBJECT_FLAGS) & ruby.layout->value.singleton_flag))
        return 0;
    return ruby.rb_class_attached_object ? ruby.rb_class_attached_object(module)
                                         : ruby.rb_attr_get(module, attached_id);
}
