/* Warns about parts of a target that are missing or cannot be verified. The runtimes' readers skip
 * much that they cannot read, so every answer from such a target carries these warnings. */
#include "core_reader/target/backend.h"

enum { MOST_NAMES = 12 };

/* A data file is mapped in one piece, unlike a library. Guile's bytecode is ELF for no machine. */
bool target_module_is_library(struct target *target, const struct module *module)
{
    const struct mapping *last = target_mapping_at(target, module->end - 1);
    Elf64_Ehdr header;
    if (!last || last->start <= module->start || last->file_offset == 0)
        return false;
    if (!target_read_without_files(target, module->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return target->info.is_core &&
               g_regex_match_simple("\\.so[.0-9]*$", module->path, G_REGEX_RAW, 0);
    return header.e_machine == target->arch->elf_machine;
}

/* Lists the unusable files from the highest address down, which is the order of loading. */
struct error *target_check_modules(struct target *target)
{
    const struct error *first = NULL;
    g_autoptr(GString) others = g_string_new(NULL);
    size_t count = 0;
    for (size_t i = target->modules->len; i-- > 0;) {
        struct module *module = g_ptr_array_index(target->modules, i);
        if (target_open_module(target, module) || !target_module_is_library(target, module))
            continue;
        g_autofree char *name = g_path_get_basename(module->path);
        if (g_str_has_prefix(name, "libgcwhy-recorder")) /* often outside a container's image */
            continue;
        if (!first)
            first = module->open_error;
        else if (++count <= MOST_NAMES)
            g_string_append_printf(others, "%s %s", count > 1 ? "," : " Nor can it use", name);
    }
    if (count > MOST_NAMES)
        g_string_append_printf(others, " or %zu more", count - MOST_NAMES);
    return first ? error_advise(error_new("%s%s%s", first->cause, others->str, count ? "." : ""),
                                "%s", first->advice ?: "")
                 : NULL;
}

const char *target_file_without_id(const struct target *target)
{
    for (size_t i = 0; i < target->modules->len; i++) {
        const struct module *module = g_ptr_array_index(target->modules, i);
        if (module->identity == IDENTITY_LIKELY)
            return module->path;
    }
    return NULL;
}

static struct error *check_identity(const struct target *target, const struct module *module)
{
    if (module->identity == IDENTITY_UNSEEN && module == target->executable)
        return error_advise(
            error_new("%s lacks the first pages of its files, so gcwhy cannot check "
                      "that it has the same ones.",
                      target->info.name),
            CHECK_FILTER);
    if (module->identity == IDENTITY_UNSURE)
        return error_advise(
            error_new("%s has no build id and may be newer than the core, so it may be a rebuild. "
                      "gcwhy can compare only its first page.",
                      module->path),
            "If it is the original, copy it with its time (cp -p). Link with -Wl,--build-id.");
    return NULL;
}

static void add(GPtrArray *warnings, struct error *warning)
{
    if (warning)
        g_ptr_array_add(warnings, warning);
}

GPtrArray *target_warnings(struct target *target)
{
    GPtrArray *warnings = g_ptr_array_new_with_free_func((GDestroyNotify)error_destroy);
    if (target->operations->check_complete)
        add(warnings, target->operations->check_complete(target));
    add(warnings, target_check_modules(target));
    struct error *first = NULL;
    for (size_t i = 0; i < target->modules->len; i++)
        error_keep_first(&first, check_identity(target, target->modules->pdata[i]));
    add(warnings, first);
    return warnings;
}

struct error *target_add_likely_cause(struct target *target, struct error *error)
{
    if (!error || error->is_usage)
        return error;
    g_autoptr(GPtrArray) warnings = target_warnings(target);
    if (warnings->len == 0)
        return error;
    CLEANUP(error) struct error *symptom = error;
    const struct error *warning = warnings->pdata[0];
    bool is_mentioned = strstr(symptom->cause, warning->cause);
    struct error *both = is_mentioned
                             ? error_new("%s", symptom->cause)
                             : error_new("%s That may be why %s", warning->cause, symptom->cause);
    return !is_mentioned && symptom->advice
               ? error_advise(both, "%s If that is not it: %s", warning->advice, symptom->advice)
               : error_advise(both, "%s", warning->advice);
}
