/* Access to the program's Ruby, without Ruby's headers: its exported functions, and the reader's
 * struct layouts. A hook must not allocate or raise, so it may use only what is marked safe
 * here. */
#pragma once

#include "core_reader/model/figures.h"
#include "core_reader/ruby/layout.h"
#include "inspector/recorder/tracking/ruby/host.h"

typedef uintptr_t VALUE;
typedef uintptr_t ID;

enum { RUBY_FALSE = 0, INTERRUPT_FOR_JOBS = 4 };

enum ruby_event {
    EVENT_NEWOBJ = 0x100000,
    EVENT_GC_END_MARK = 0x800000,
    EVENT_GC_ENTER = 0x2000000,
    EVENT_GC_EXIT = 0x4000000,
};

/* The start of an rb_trace_arg_t. */
struct trace_arg {
    uint32_t event;
    const struct execution_context *context;
};

/* An rb_data_type_t. */
struct data_type {
    const char *name;
    void (*mark)(void *data);
    const void *free, *size;
    void (*compact)(void *data);
    const void *reserved, *parent, *data;
    VALUE flags;
};

typedef void ruby_hook(VALUE data, const struct trace_arg *event);

extern struct ruby_api {
    const char *version; /* "3.4.8" */
    const struct ruby_layout *layout;
    int64_t page_size;

    const VALUE *rb_cObject, *rb_mGC;
    void (*ruby_init)(void);
    int (*ruby_setup)(void);
    VALUE (*rb_protect)(VALUE (*function)(VALUE), VALUE argument, int *state);
    void (*rb_set_errinfo)(VALUE error);
    ID (*rb_intern)(const char *name);
    VALUE (*rb_id2sym)(ID id);
    VALUE (*rb_const_get)(VALUE module, ID name);
    VALUE (*rb_hash_fetch)(VALUE hash, VALUE key);
    void (*rb_add_event_hook2)(ruby_hook *hook, uint32_t events, VALUE data, int flags);
    void (*rb_set_end_proc)(void (*function)(VALUE), VALUE data);
    VALUE (*rb_gc_disable)(void), (*rb_gc_enable)(void);
    VALUE (*rb_data_typed_object_wrap)(VALUE class, void *data, const struct data_type *type);
    void (*rb_gc_register_mark_object)(VALUE object);
    void *(*ruby_xmalloc)(size_t size);
    void *(*ruby_xmalloc2)(size_t count, size_t size);
    void *(*ruby_xcalloc)(size_t count, size_t size);
    void *(*ruby_xrealloc)(void *buffer, size_t size);
    void *(*ruby_xrealloc2)(void *buffer, size_t count, size_t size);
    void (*ruby_xfree)(void *buffer);
    int (*ruby_thread_has_gvl_p)(void);
    int (*rb_postponed_job_register_one)(unsigned flags, void (*job)(void *), void *data);
    const void *const *ruby_single_main_ractor; /* exported up to 3.2 */

    /* Safe in a hook. */
    int (*rb_remove_event_hook)(ruby_hook *hook);
    int (*ruby_stack_check)(void); /* is the machine stack nearly full? */
    size_t (*rb_gc_count)(void);
    int (*rb_during_gc)(void);
    VALUE (*rb_gc_location)(VALUE object);
    size_t (*rb_obj_memsize_of)(VALUE object); /* safe except for a T_DATA */
    VALUE (*rb_thread_current)(void);
    size_t (*rb_gc_stat)(VALUE key);
    VALUE (*rb_gc_latest_gc_info)(VALUE key);
    VALUE (*rb_tracearg_object)(const struct trace_arg *event);
    int (*rb_profile_frames)(int start, int limit, VALUE *frames, int *lines);
    VALUE (*rb_profile_frame_path)(VALUE frame);
    VALUE (*rb_profile_frame_label)(VALUE frame);
    VALUE (*rb_profile_frame_base_label)(VALUE frame);
    VALUE (*rb_profile_frame_method_name)(VALUE frame);
    int (*rb_iseq_line_no)(VALUE iseq, size_t position);
    VALUE (*rb_mod_name)(VALUE module);
    VALUE (*rb_attr_get)(VALUE object, ID name);

    /* Safe in a hook, but NULL in some versions. */
    uint32_t (*rb_iseq_event_flags)(VALUE iseq, size_t position);
    VALUE (*rb_class_attached_object)(VALUE singleton);
} ruby;

/* Looks up Ruby's symbols. False without Ruby, or after refusing an unsupported version. */
bool api_find(void);

/* Call once the VM runs. Warms up functions whose first call allocates, and checks layouts. */
bool api_prepare(void);

/* Whether the pages of the heap are as api_page_of assumes. */
bool api_pages_match(void);

/* Makes the thread with this execution context run the postponed jobs at its next chance. */
void api_flag_postponed_jobs(uint64_t context);

void api_add_hook(ruby_hook *hook, uint32_t events);

/* Needs a VM that has not been shut down. */
void ruby_gather_figures(struct figures *figures);

/* The rest is safe in a hook. */

/* T_NONE for an immediate value. */
enum ruby_type api_type(VALUE value);

static inline VALUE api_word(VALUE at, size_t offset)
{
    return *(const VALUE *)(at + offset);
}

struct bytes {
    const char *start;
    size_t length;
};

/* Empty if the value is not a string. */
struct bytes api_string(VALUE string);
bool api_string_is(VALUE string, const char *text);

/* The object that a singleton class belongs to; 0 for any other class or module. */
VALUE api_attached_object(VALUE module);

enum gc_state api_gc_state(void);
uint64_t api_freed_pages(void);

/* The execution context of this thread, which must hold the VM's lock; 0 if it has none yet. */
VALUE api_running_context(void);

/* An object's struct heap_page. A page is aligned to its size, and starts with that pointer. */
static inline VALUE api_page_of(VALUE object)
{
    return api_word(object & ~(VALUE)(ruby.layout->space.page_size - 1), 0);
}

static inline int64_t api_slot_size(VALUE object)
{
    return *(const uint16_t *)api_page_of(object);
}
