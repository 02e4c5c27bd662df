/* Ruby's own command, for tests to link as they like. */
void ruby_sysinit(int *count, char ***arguments);
void ruby_init_stack(void *start);
void ruby_init(void);
void *ruby_options(int count, char **arguments);
int ruby_run_node(void *program);

int main(int count, char **arguments)
{
    ruby_sysinit(&count, &arguments);
    ruby_init_stack(&count);
    ruby_init();
    return ruby_run_node(ruby_options(count, arguments));
}
