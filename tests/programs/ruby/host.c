/* Embeds Ruby without ruby_options, and ends with or without ruby_cleanup. */
#include <stdio.h>
#include <string.h>

void ruby_init_stack(void *start);
void ruby_init(void);
int ruby_setup(void);
int ruby_cleanup(int status);
unsigned long rb_eval_string(const char *code);
void rb_gc(void);
size_t rb_gc_count(void);

int main(int count, char **arguments)
{
    int is_tidy = count > 1 && strcmp(arguments[1], "tidy") == 0;
    ruby_init_stack(&count);
    if (is_tidy)
        ruby_init();
    else if (ruby_setup() != 0)
        return 1;
    rb_eval_string("def churn(count); @last = [count] while (count -= 1) > 0; end; churn(100_000)");
    rb_gc();
    printf("fact total count %zu\n", rb_gc_count());
    return is_tidy ? ruby_cleanup(0) : 0;
}
