/* Ruby's own command, for tests to link as they like. */
#include <ruby.h>

int main(int count, char **arguments)
{
    ruby_sysinit(&count, &arguments);
    RUBY_INIT_STACK
    ruby_init();
    return ruby_run_node(ruby_options(count, arguments));
}
