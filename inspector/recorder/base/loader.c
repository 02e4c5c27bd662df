#include "inspector/recorder/base/loader.h"

#include "core_reader/base/decimal.h"
#include "inspector/recorder/base/module_search.h"
#include "inspector/recorder/base/old_libc.h"

#include <stdlib.h>
#include <string.h>

enum { OLDEST_GLIBC_MINOR = 28 };

struct loader loader;

/* Before glibc 2.34, dlsym is in libdl, which a program may lack. It also frees a message that is
 * waiting in dlerror, which gcwhy cannot hide there while it attaches. So the recorder calls the
 * functions of libc that libdl is built on. */
static bool has_separate_libdl(void)
{
    return __libc_dlopen_mode && _dl_sym && _dl_catch_error;
}

bool loader_can_look_up(void)
{
    return has_separate_libdl() || dlsym;
}

struct lookup {
    void *scope;
    const char *name;
    void *found;
};

static void look_up(void *data)
{
    struct lookup *lookup = data;
    lookup->found = _dl_sym(lookup->scope, lookup->name, look_up);
}

void *loader_symbol(void *scope, const char *name)
{
    if (!has_separate_libdl())
        return dlsym(scope, name);
    struct lookup lookup = {scope, name};
    const char *module;
    const char *message = NULL;
    bool is_allocated = false;
    _dl_catch_error(&module, &message, &is_allocated, look_up, &lookup);
    if (is_allocated)
        free((void *)message);
    return lookup.found;
}

void *loader_scope_of(const char *path)
{
    return (has_separate_libdl() ? __libc_dlopen_mode : dlopen)(path, RTLD_LAZY | RTLD_NOLOAD);
}

void loader_clear_error(void)
{
    if (!has_separate_libdl())
        dlerror();
}

static bool is_too_old(void)
{
    const char *(*glibc_version)(void) = loader_symbol(RTLD_DEFAULT, "gnu_get_libc_version");
    if (!glibc_version || strncmp(glibc_version(), "2.", 2) != 0)
        return false;
    const char *minor = glibc_version() + 2;
    return take_decimal(&minor) < OLDEST_GLIBC_MINOR;
}

static const struct r_debug *find_module_list(void)
{
    const struct r_debug *in_glibc = loader_symbol(RTLD_DEFAULT, "_r_debug");
    if (in_glibc)
        return in_glibc;
    const struct r_debug *const *in_musl = loader_symbol(RTLD_DEFAULT, "_dl_debug_addr");
    return in_musl ? *in_musl : NULL;
}

bool loader_find(void)
{
    const struct r_debug *modules = find_module_list();
    if (is_too_old() || !modules || !modules->r_map)
        return false;
    loader.executable = modules->r_map;
    loader.find_object = loader_symbol(RTLD_DEFAULT, "_dl_find_object");
    if (!loader.find_object) {
        module_search_prepare(modules);
        loader.find_object = module_search;
    }
    return true;
}

/* glibc's pthread_atfork is a wrapper that each program links statically. */
void loader_call_in_children(void (*after_fork)(void))
{
    typedef void handler(void);
    int (*in_glibc)(handler * prepare, handler * parent, handler * child, void *owner) =
        loader_symbol(RTLD_DEFAULT, "__register_atfork");
    if (in_glibc) {
        in_glibc(NULL, NULL, after_fork, NULL);
        return;
    }
    int (*in_musl)(handler * prepare, handler * parent, handler * child) =
        loader_symbol(RTLD_DEFAULT, "pthread_atfork");
    in_musl(NULL, NULL, after_fork);
}
