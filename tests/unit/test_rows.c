#include "inspector/output/format.h"
#include "tests/unit/unit.h"

static int criticals;

static void count_critical(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                           G_GNUC_UNUSED const char *message, G_GNUC_UNUSED void *context)
{
    criticals++;
}

static json_t *first_row(const char *sql)
{
    CLEANUP(database) struct database *database = NULL;
    json_t *row = NULL;
    assert_null(database_create_temporary(&database));
    assert_null(rows_query_one(database, sql, NO_VALUES, &row));
    criticals = 0;
    return row;
}

TEST(a_null_value_and_an_optional_key_are_no_bug)
{
    g_autoptr(json_t) row = first_row("SELECT 7 AS size, NULL AS name");
    assert_int_equal(row_integer(row, "size"), 7);
    assert_false(row_has(row, "name"));
    assert_null(row_text(row, "name"));
    assert_int_equal(row_optional_integer(row, "line"), 0);
    assert_int_equal(criticals, 0);
}

TEST(every_accessor_reports_an_unknown_key)
{
    g_autoptr(json_t) row = first_row("SELECT 7 AS size");
    assert_int_equal(row_integer(row, "sise"), 0);
    assert_null(row_text(row, "sise"));
    assert_false(row_has(row, "sise"));
    assert_int_equal(criticals, 3);
    g_free(formatted(format_size, row, "sise"));
    assert_true(criticals > 3);
}

TEST(a_query_without_rows_still_has_its_keys)
{
    g_autoptr(json_t) row = first_row("SELECT pid FROM processes");
    assert_false(row_has(row, "pid"));
    assert_int_equal(criticals, 0);
    assert_false(row_has(row, "ppid"));
    assert_int_equal(criticals, 1);
}

int main(void)
{
    g_log_set_always_fatal(G_LOG_FATAL_MASK);
    g_log_set_handler(NULL, G_LOG_LEVEL_CRITICAL, count_critical, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_null_value_and_an_optional_key_are_no_bug),
        cmocka_unit_test(every_accessor_reports_an_unknown_key),
        cmocka_unit_test(a_query_without_rows_still_has_its_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
