#include "inspector/reports/renamed_holders.h"

#include "inspector/reports/heap.h"

#define AND_OTHERS " and others"

static const char *text_of(const json_t *row, const char *key)
{
    return intern_text(row_text(row, key) ?: "");
}

static bool is_shared(const json_t *row)
{
    return g_str_equal(text_of(row, "kind"), HOLDER_SHARED);
}

/* A set of interned strings. */
static GHashTable *values_of(const json_t *rows, const char *key)
{
    GHashTable *values = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_hash_table_add(values, (void *)text_of(json_array_get(rows, i), key));
    return values;
}

/* The two holders in the name of a shared row. */
struct sharers {
    const char *names[2];
    bool has_more;
};

/* A holder's own name may contain a separator, so both halves must be among `holders`. */
static bool split_name(const json_t *row, GHashTable *holders, struct sharers *sharers)
{
    if (!is_shared(row))
        return false;
    g_autofree char *name = g_strdup(text_of(row, "lasting_name"));
    sharers->has_more = g_str_has_suffix(name, AND_OTHERS);
    if (sharers->has_more)
        name[strlen(name) - strlen(AND_OTHERS)] = '\0';
    const char *separator = sharers->has_more ? ", " : " and ";
    for (const char *at = strstr(name, separator); at; at = strstr(at + 1, separator)) {
        g_autofree char *first = g_strndup(name, (gsize)(at - name));
        sharers->names[0] = g_hash_table_lookup(holders, first);
        sharers->names[1] = g_hash_table_lookup(holders, at + strlen(separator));
        if (sharers->names[0] && sharers->names[1])
            return true;
    }
    return false;
}

static void rename_row(json_t *row, const char *lasting_name)
{
    json_object_set_new(row, "lasting_name", json_string(lasting_name));
    json_object_set_new(
        row, "name",
        json_sprintf("%s%s", lasting_name, row_is_inexact(row) ? " " UNCERTAIN_MARK : ""));
}

/* For a member such as app.cache, the variable `app` if only the other heap has that holder. */
static const char *variable_of(const char *name, GHashTable *holders, GHashTable *other_holders)
{
    if (g_hash_table_contains(other_holders, name))
        return name;
    g_autofree char *variable = g_strdup(name);
    for (size_t length = strlen(name); length-- > 0;) {
        if (!strchr(".[", name[length]))
            continue;
        variable[length] = '\0';
        if (g_hash_table_contains(other_holders, variable) &&
            !g_hash_table_contains(holders, variable))
            return intern_text(variable);
    }
    return name;
}

/* Charges members to their C variable, where the other heap does not tell members apart: it comes
 * from gcwhy 0.1.0, or from a program without debug information. */
static void merge_members(json_t *rows, GHashTable *holders, GHashTable *other_holders)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *name = text_of(row, "lasting_name");
        struct sharers sharers = {{name, name}};
        if (!row_integer(row, "may_name_members"))
            continue;
        if (!split_name(row, holders, &sharers))
            sharers = (struct sharers){{name, name}};
        const char *a = variable_of(sharers.names[0], holders, other_holders);
        const char *b = variable_of(sharers.names[1], holders, other_holders);
        if (a == sharers.names[0] && b == sharers.names[1])
            continue;
        g_autofree char *joined =
            g_strdup_printf(sharers.has_more ? "%s, %s" AND_OTHERS : "%s and %s", a, b);
        rename_row(row, a == b ? a : joined);
    }
}

/* What two shared rows must have in common besides one of their holders, the strongest first. */
enum evidence { SAME_SECOND_HOLDER, SAME_LARGEST_OBJECT, SAME_FIGURES, EVIDENCE_COUNT };

static char *key_of(const json_t *row, const struct sharers *sharers, size_t common,
                    enum evidence evidence)
{
    const char *holder = sharers->names[common];
    bool is_inexact = row_is_inexact(row);
    if (evidence == SAME_SECOND_HOLDER)
        return g_strdup_printf("%d %s\n%s", is_inexact, holder, sharers->names[!common]);
    if (evidence == SAME_LARGEST_OBJECT)
        return g_strdup_printf("%d %s\n%ld", is_inexact, holder, row_integer(row, "address"));
    return g_strdup_printf("%d %s\n%ld %ld", is_inexact, holder, row_integer(row, "size"),
                           row_integer(row, "count"));
}

/* Maps keys to the names of the shared rows that the other heap lacks. */
static GHashTable *index_unmatched(const json_t *rows, const json_t *other_rows,
                                   enum evidence evidence)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) holders = values_of(rows, "lasting_name");
    g_autoptr(GHashTable) other_names = values_of(other_rows, "name");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        struct sharers sharers;
        if (g_hash_table_contains(other_names, text_of(row, "name")) ||
            !split_name(row, holders, &sharers))
            continue;
        for (size_t common = 0; common < G_N_ELEMENTS(sharers.names); common++)
            g_hash_table_insert(index, key_of(row, &sharers, common, evidence),
                                (void *)text_of(row, "name"));
    }
    return index;
}

/* A shared row is named after two of its holders, so any new holder can rename it. This gives a
 * row that has vanished the name of the row that has taken its place. */
static void follow_shared_rows(json_t *old_rows, const json_t *new_rows, enum evidence evidence)
{
    g_autoptr(GHashTable) vanished = index_unmatched(old_rows, new_rows, evidence);
    g_autoptr(GHashTable) appeared = index_unmatched(new_rows, old_rows, evidence);
    g_autoptr(GHashTable) new_names = g_hash_table_new(NULL, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, vanished);
    for (void *key, *old_name; g_hash_table_iter_next(&each, &key, &old_name);) {
        if (g_hash_table_contains(appeared, key))
            g_hash_table_insert(new_names, old_name, g_hash_table_lookup(appeared, key));
    }
    for (size_t i = 0; i < json_array_size(old_rows); i++) {
        json_t *row = json_array_get(old_rows, i);
        const char *new_name = g_hash_table_lookup(new_names, text_of(row, "name"));
        if (new_name)
            json_object_set_new(row, "name", json_string(new_name));
    }
}

/* Maps each `name` to its shortest source name, which for a module's members is the module's. */
static void index_source_names(const json_t *rows, GHashTable *shortest, GHashTable *unnamed)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = text_of(row, "name");
        const char *source_name = text_of(row, "source_name");
        const char *known = g_hash_table_lookup(shortest, name);
        if (*source_name && (!known || strlen(source_name) < strlen(known)))
            g_hash_table_insert(shortest, (void *)name, (void *)source_name);
        if (!*source_name && !is_shared(row))
            g_hash_table_add(unnamed, (void *)name);
    }
}

/* The members of a module can be compared one by one only if both heaps have their names. */
static void use_source_names(json_t *rows, GHashTable *shortest, GHashTable *unnamed)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *name = text_of(row, "name");
        bool has_own = *text_of(row, "source_name") && !is_shared(row) &&
                       !g_hash_table_contains(unnamed, name);
        const char *better =
            has_own ? text_of(row, "source_name") : g_hash_table_lookup(shortest, name);
        if (better)
            json_object_set_new(row, "name", json_string(better));
    }
}

void holders_align_names(json_t *old_rows, json_t *new_rows)
{
    g_autoptr(GHashTable) old_holders = values_of(old_rows, "lasting_name");
    g_autoptr(GHashTable) new_holders = values_of(new_rows, "lasting_name");
    merge_members(old_rows, old_holders, new_holders);
    merge_members(new_rows, new_holders, old_holders);
    for (enum evidence evidence = 0; evidence < EVIDENCE_COUNT; evidence++)
        follow_shared_rows(old_rows, new_rows, evidence);
    g_autoptr(GHashTable) shortest = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) unnamed = g_hash_table_new(NULL, NULL);
    index_source_names(old_rows, shortest, unnamed);
    index_source_names(new_rows, shortest, unnamed);
    use_source_names(old_rows, shortest, unnamed);
    use_source_names(new_rows, shortest, unnamed);
}
