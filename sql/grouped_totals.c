/* The aggregate function grouped_totals, which aggregates.h describes. */
#include "sql/aggregates.h"

enum { LABEL, AMOUNT, FIRST_KEY };

struct group {
    int64_t label, count, most;
    uint64_t sum; /* wraps on overflow, which only a damaged database can cause */
};

struct groups {
    GHashTable *by_key; /* from a GString to a struct group */
    GString *key;       /* of the current row */
};

static void free_key(void *key)
{
    g_string_free(key, true);
}

/* Small numbers take few bytes, since hashing the key is most of the work for a row. */
static void append_key(GString *key, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    g_string_append_c(key, (char)type);
    if (type == SQLITE_TEXT) {
        for (const unsigned char *at = sqlite3_value_text(value); at && *at; at++)
            g_string_append_c(key, (char)*at);
    } else {
        for (uint64_t rest = (uint64_t)sqlite3_value_int64(value); rest; rest >>= 7)
            g_string_append_c(key, (char)(rest | 0x80));
    }
    g_string_append_c(key, '\0');
}

void grouped_totals_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct groups *groups = sqlite3_aggregate_context(context, sizeof *groups);
    if (!groups || count < FIRST_KEY) {
        sqlite3_result_error(context, "grouped_totals needs a label and an amount", -1);
        return;
    }
    if (!groups->key)
        *groups =
            (struct groups){g_hash_table_new_full((GHashFunc)g_string_hash,
                                                  (GEqualFunc)g_string_equal, free_key, g_free),
                            g_string_new(NULL)};
    g_string_truncate(groups->key, 0);
    for (int i = FIRST_KEY; i < count; i++)
        append_key(groups->key, arguments[i]);
    struct group *group = g_hash_table_lookup(groups->by_key, groups->key);
    if (!group) {
        group = g_new0(struct group, 1);
        g_hash_table_insert(groups->by_key,
                            g_string_new_len(groups->key->str, (gssize)groups->key->len), group);
    }
    int64_t amount = sqlite3_value_int64(arguments[AMOUNT]);
    if (group->count == 0 || amount > group->most) {
        group->most = amount;
        group->label = sqlite3_value_int64(arguments[LABEL]);
    }
    group->sum += (uint64_t)amount;
    group->count++;
}

void grouped_totals_finish(sqlite3_context *context)
{
    struct groups *groups = sqlite3_aggregate_context(context, 0);
    if (!groups || !groups->key)
        return;
    GString *array = g_string_new("[");
    GHashTableIter each;
    g_hash_table_iter_init(&each, groups->by_key);
    for (struct group *group; g_hash_table_iter_next(&each, NULL, (void **)&group);)
        g_string_append_printf(array, "%s{\"label\":%ld,\"count\":%ld,\"sum\":%ld,\"most\":%ld}",
                               array->len > 1 ? "," : "", group->label, group->count,
                               (int64_t)group->sum, group->most);
    sqlite3_result_text(context, g_string_free(g_string_append_c(array, ']'), false), -1, g_free);
    g_hash_table_unref(groups->by_key);
    free_key(groups->key);
}
