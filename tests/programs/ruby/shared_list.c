/* An extension whose handles all mark one list in C memory. */
#include <stdlib.h>

typedef unsigned long VALUE;
extern VALUE rb_cObject;
void rb_gc_mark(VALUE value);
VALUE rb_data_object_wrap(VALUE class, void *data, void (*mark)(void *), void (*release)(void *));
void rb_define_global_function(const char *name, void *function, int arguments);
void Init_shared_list(void);

static struct node {
    struct node *next;
    VALUE value;
} * list;

static void mark(void *handle)
{
    for (struct node *node = *(struct node **)handle; node; node = node->next)
        rb_gc_mark(node->value);
}

static VALUE push(VALUE self, VALUE value)
{
    struct node *node = malloc(sizeof *node);
    *node = (struct node){list, value};
    list = node;
    return self;
}

static VALUE new_handle(__attribute__((unused)) VALUE self)
{
    void **handle = malloc(sizeof list);
    *handle = list;
    return rb_data_object_wrap(rb_cObject, handle, mark, free);
}

void Init_shared_list(void)
{
    rb_define_global_function("push", push, 1);
    rb_define_global_function("new_handle", new_handle, 0);
}
