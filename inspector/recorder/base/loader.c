#include "inspector/recorder/base/loader.h"

#include <stddef.h>

struct loader loader;

bool loader_find(void)
{
    const struct r_debug *modules = dlsym(RTLD_DEFAULT, "_r_debug");
    loader.executable = modules ? modules->r_map : NULL;
    loader.find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
    loader.register_atfork = dlsym(RTLD_DEFAULT, "__register_atfork");
    return loader.executable && loader.find_object && loader.register_atfork;
}
