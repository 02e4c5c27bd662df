#include "inspector/process/installation.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* From the folder of libgcwhy.so, which is lib/gcwhy. */
#define WAY_TO_PREFIX "../.."

struct error *installation_find(const char *relative_path, char **path)
{
    Dl_info self;
    g_autofree char *library =
        dladdr((void *)installation_find, &self) ? realpath(self.dli_fname, NULL) : NULL;
    if (!library)
        return error_advise(error_new("cannot tell where gcwhy is installed."),
                            "If it was moved or upgraded just now, start it again.");
    g_autofree char *folder = g_path_get_dirname(library);
    g_autofree char *prefix = g_canonicalize_filename(WAY_TO_PREFIX, folder);
    g_autofree char *found = g_build_filename(prefix, relative_path, NULL);
    if (access(found, R_OK) != 0)
        return error_advise(error_new("cannot read %s: %s.", found, g_strerror(errno)),
                            "Install gcwhy again; bin, lib and share must stay side by side.");
    *path = g_steal_pointer(&found);
    return NULL;
}
