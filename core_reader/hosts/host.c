#include "core_reader/hosts/host.h"

#include "core_reader/hosts/crystal/crystal.h"

static const struct host *const HOSTS[] = {&crystal_host, NULL};

const struct host *host_of(struct target *target)
{
    const struct host *const *each = HOSTS;
    while (*each && !target_symbol(target, (*each)->marker, &(struct symbol){0}))
        each++;
    return *each;
}

bool hosts_is_dependency(const char *file)
{
    const struct host *const *each = HOSTS;
    while (*each && !(*each)->is_dependency(file))
        each++;
    return *each;
}

const char *hosts_display_name(const char *function)
{
    const char *name = NULL;
    for (const struct host *const *each = HOSTS; *each && !name; each++)
        name = (*each)->display_name(function);
    return name;
}
