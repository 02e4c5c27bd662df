/* What a target lacks, or has only in a form that cannot be checked. Readers pass over much that
 * they cannot read, so every answer from such a target is marked, whatever it needed. */
#include "core_reader/target/backend.h"

enum { MOST_NAMES = 12 };

/* A file that is only mapped as data is mapped whole. Guile's bytecode is ELF for no machine. */
bool target_module_is_library(struct target *target, const struct module *module)
{
    const struct mapping *last = target_mapping_at(target, module->end - 1);
    Elf64_Ehdr header;
    if (!last || last->start <= module->start || last->file_offset == 0)
        return false;
    if (!target_read_kept(target, module->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return target->info.is_core &&
               g_regex_match_simple("\\.so[.0-9]*$", module->path, G_REGEX_RAW, 0);
    return header.e_machine == target->arch->elf_machine;
}

/* From the highest address down, which is the order of loading. */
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
            error_new("%s has no build id and may have been written since, so it may "
                      "be a rebuild with the same first page.",
                      module->path),
            "If it is the original, copy it with its time (cp -p). Link with -Wl,--build-id.");
    return NULL;
}

static void add(GPtrArray *warnings, struct error *doubt)
{
    if (doubt)
        g_ptr_array_add(warnings, doubt);
}

GPtrArray *target_warnings(struct target *target)
{
    GPtrArray *warnings = g_ptr_array_new_with_free_func((GDestroyNotify)error_destroy);
    if (target->operations->check_whole)
        add(warnings, target->operations->check_whole(target));
    add(warnings, target_check_modules(target));
    struct error *first = NULL;
    for (size_t i = 0; i < target->modules->len; i++)
        error_keep_first(&first, check_identity(target, target->modules->pdata[i]));
    add(warnings, first);
    return warnings;
}

struct error *target_explain(struct target *target, struct error *error)
{
    if (!error || error->is_usage)
        return error;
    g_autoptr(GPtrArray) warnings = target_warnings(target);
    if (warnings->len == 0)
        return error;
    CLEANUP(error) struct error *symptom = error;
    const struct error *doubt = warnings->pdata[0];
    bool is_said = strstr(symptom->cause, doubt->cause);
    struct error *both = is_said ? error_new("%s", symptom->cause)
                                 : error_new("%s That may be why %s", doubt->cause, symptom->cause);
    return !is_said && symptom->advice
               ? error_advise(both, "%s If that is not it: %s", doubt->advice, symptom->advice)
               : error_advise(both, "%s", doubt->advice);
}
