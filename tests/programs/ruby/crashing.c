/* An extension that crashes while only its frame holds an array of new objects. */
#include <signal.h>

typedef unsigned long VALUE;
VALUE rb_ary_new(void);
VALUE rb_ary_push(VALUE array, VALUE value);
VALUE rb_obj_alloc(VALUE class);
long rb_num2long(VALUE number);
void rb_define_global_function(const char *name, void *function, int arguments);
void Init_crashing(void);

static VALUE crash_holding(__attribute__((unused)) VALUE self, VALUE count, VALUE class)
{
    volatile VALUE held = rb_ary_new();
    for (long i = rb_num2long(count); i > 0; i--)
        rb_ary_push(held, rb_obj_alloc(class));
    raise(SIGSEGV);
    return held;
}

void Init_crashing(void)
{
    rb_define_global_function("crash_holding", crash_holding, 2);
}
