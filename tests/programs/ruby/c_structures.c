/* An extension whose objects own linked structures in C, and with a global and a leak of its own.
 */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned long VALUE;
extern VALUE rb_cObject;
VALUE rb_data_object_wrap(VALUE class, void *data, void (*mark)(void *), void (*release)(void *));
void rb_define_global_function(const char *name, void *function, int arguments);
void Init_c_structures(void);

enum { NODES = 40000, DATA_POINTER_WORD = 4, NIL_OR_FALSE = 0 };

struct node {
    struct node *next, *previous;
    char *text;
};

struct container {
    char name[48];
    struct node *first;
};

struct node *global_cache;

static struct node *make_list(int is_doubly_linked)
{
    struct node *first = NULL;
    for (int i = 0; i < NODES; i++) {
        struct node *node = calloc(1, sizeof *node);
        *node = (struct node){first, NULL, memset(malloc(100), 'x', 100)};
        if (first && is_doubly_linked)
            first->previous = node;
        first = node;
    }
    return first;
}

static VALUE wrap(struct node *first)
{
    struct container *container = calloc(1, sizeof *container);
    container->first = first;
    return rb_data_object_wrap(rb_cObject, container, NULL, free);
}

static VALUE new_list(__attribute__((unused)) VALUE self, VALUE is_doubly_linked)
{
    return wrap(make_list(is_doubly_linked != NIL_OR_FALSE));
}

/* An object with a pointer to the tenth node of a list that is not its own. */
static VALUE new_bystander(__attribute__((unused)) VALUE self, VALUE list)
{
    struct node *node = ((struct container **)list)[DATA_POINTER_WORD]->first;
    for (int i = 0; i < 10; i++)
        node = node->next;
    return wrap(node);
}

/* An object that uses the global's list. */
static VALUE fill_cache(__attribute__((unused)) VALUE self)
{
    global_cache = make_list(0);
    return wrap(global_cache);
}

static VALUE leak(VALUE self)
{
    static void *volatile last;
    for (int i = 0; i < NODES; i++)
        last = memset(malloc(200), 'x', 200);
    return last ? self : NIL_OR_FALSE;
}

static VALUE malloc_used(__attribute__((unused)) VALUE self)
{
    return mallinfo2().uordblks << 1 | 1;
}

void Init_c_structures(void)
{
    rb_define_global_function("new_list", new_list, 1);
    rb_define_global_function("new_bystander", new_bystander, 1);
    rb_define_global_function("fill_cache", fill_cache, 0);
    rb_define_global_function("leak", leak, 0);
    rb_define_global_function("malloc_used", malloc_used, 0);
}
