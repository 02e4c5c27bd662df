/* Finds a module's separate debug file: on disk, then in the debuginfod cache, and last on a
 * debuginfod server. Servers are asked only after target_request_debug_file. */
#include "core_reader/target/debuginfod.h"
#include "core_reader/target/live.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

bool target_can_download(const struct target *target)
{
    const struct live *live = target->info.is_running ? target->state : NULL;
    return target->files.may_download && !(live && live->freeze) && debuginfod_is_configured();
}

/* The build id of the file that libdw is looking for, in hex, or NULL. Once the module has its
 * DWARF, libdw searches again, for the file that dwz shares among several debug files. */
static char *wanted_build_id(Dwfl_Module *module)
{
    Dwarf_Addr dwarf_bias = 0;
    dwfl_module_info(module, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
    const void *bytes = NULL;
    const char *name = NULL;
    ssize_t size =
        dwarf_bias == (Dwarf_Addr)-1
            ? dwfl_module_build_id(module, (const unsigned char **)&bytes, &(GElf_Addr){0})
            : dwelf_dwarf_gnu_debugaltlink(dwfl_module_getdwarf(module, &dwarf_bias), &name,
                                           &bytes);
    return size > 0 ? to_hex(bytes, (size_t)size) : NULL;
}

/* Closes the descriptor and returns -1, unless its file has that build id. */
static int keep_if_matching(int descriptor, const char *build_id)
{
    if (descriptor < 0)
        return -1;
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    g_autofree char *found = size > 0 ? to_hex(bytes, (size_t)size) : NULL;
    elf_end(elf);
    if (g_strcmp0(found, build_id) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

/* libdw's callback. *requester is the target if the file has been requested, and else NULL. */
/* NOLINTNEXTLINE(readability-function-size): libdw chooses the parameters */
static int find_debug_file(Dwfl_Module *module, void **requester, const char *name, Dwarf_Addr base,
                           const char *path, const char *debuglink, GElf_Word crc,
                           char **found_path)
{
    /* The standard search ends by asking the servers, and only this variable turns that off. */
    g_autofree char *servers = g_strdup(g_getenv(SERVERS_VARIABLE));
    if (servers)
        g_setenv(SERVERS_VARIABLE, "", true);
    int descriptor = dwfl_standard_find_debuginfo(module, requester, name, base, path, debuglink,
                                                  crc, found_path);
    if (servers)
        g_setenv(SERVERS_VARIABLE, servers, true);
    g_autofree char *build_id =
        descriptor < 0 && debuginfod_is_configured() ? wanted_build_id(module) : NULL;
    if (!build_id)
        return descriptor;
    descriptor = keep_if_matching(debuginfod_open_cached(build_id), build_id);
    if (descriptor < 0 && *requester && target_can_download(*requester))
        descriptor = keep_if_matching(debuginfod_download(build_id, name), build_id);
    return descriptor;
}

Dwfl_Module *debug_info_of(struct target *target, struct module *module)
{
    if (!module || !target_open_module(target, module))
        return NULL;
    if (!target->debug_path) {
        g_autofree char *located = target_locate(target, DEBUG_DIRECTORY);
        g_autofree char *directory = g_canonicalize_filename(located, NULL);
        target->debug_path = g_strdup_printf(":.debug:%s:" DEBUG_DIRECTORY, directory);
        target->debug_search = (Dwfl_Callbacks){.find_debuginfo = find_debug_file,
                                                .debuginfo_path = &target->debug_path};
    }
    if (!module->debug_session) {
        module->debug_session = dwfl_begin(&target->debug_search);
        module->debug_info = module_report(module, module->debug_session);
        dwfl_report_end(module->debug_session, NULL, NULL);
    }
    return module->debug_info;
}

bool target_request_debug_file(struct target *target, address at)
{
    struct module *module = at ? target_module_at(target, at) : target->executable;
    if (!module || !module->image || module->earlier_session || !target_can_download(target) ||
        !debug_info_of(target, module))
        return false;
    /* libdw remembers a failed search, so searching again needs a new session. */
    g_clear_pointer(&module->symbols, symbol_table_destroy);
    g_clear_pointer(&module->scopes, scope_index_destroy);
    module->earlier_session = g_steal_pointer(&module->debug_session);
    Dwfl_Module *debug_info = debug_info_of(target, module);
    if (!debug_info)
        return false;
    void **requester = NULL;
    dwfl_module_info(debug_info, &requester, NULL, NULL, NULL, NULL, NULL, NULL);
    *requester = target;
    return dwfl_module_getdwarf(debug_info, &(Dwarf_Addr){0}) != NULL;
}
