/* The room that the machine and cgroups leave, and arrays that outgrow it. */
#include "core_reader/base/free_memory.h"
#include "core_reader/base/scratch.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk)
{
    return remove(path);
}

/* On a machine with 1000 KiB available, and these pairs of a path and its content. */
static uint64_t room_with(const char *const *files)
{
    g_autofree char *root = g_dir_make_tmp(NULL, NULL);
    const char *const meminfo[] = {"proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   1000 kB\n",
                                   NULL};
    for (int round = 0; round < 2; round++) {
        for (const char *const *file = round ? files : meminfo; *file; file += 2) {
            g_autofree char *path = g_build_filename(root, file[0], NULL);
            g_autofree char *directory = g_path_get_dirname(path);
            g_mkdir_with_parents(directory, S_IRWXU);
            assert_true(g_file_set_contents(path, file[1], -1, NULL));
        }
    }
    uint64_t room = free_memory(root);
    nftw(root, remove_entry, 1, FTW_DEPTH);
    return room;
}

#define ROOM_WITH(...) room_with((const char *const[]){__VA_ARGS__, NULL})

TEST(without_a_limit_it_is_what_is_available)
{
    assert_int_equal(
        ROOM_WITH("proc/self/cgroup", "0::/a\n", "sys/fs/cgroup/a/memory.max", "max\n"), 1024000);
}

TEST(an_ancestors_limit_holds_less_what_is_in_use)
{
    assert_int_equal(ROOM_WITH("proc/self/cgroup", "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max",
                               "max\n", "sys/fs/cgroup/a/memory.max", "5000\n",
                               "sys/fs/cgroup/a/memory.current", "3000\n",
                               "sys/fs/cgroup/a/memory.stat", "anon 2500\ninactive_file 500\n"),
                     2500);
}

TEST(a_container_of_version_1_sees_its_cgroup_as_the_top)
{
    assert_int_equal(ROOM_WITH("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/1f\n0::/\n",
                               "sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n",
                               "sys/fs/cgroup/memory/memory.usage_in_bytes", "6000\n"),
                     0);
}

TEST(an_array_keeps_its_contents_as_it_moves_to_a_file)
{
    enum { COUNT = 4 << 20 };
    g_setenv("TMPDIR", "/var/tmp", true);
    scratch_set_limit(COUNT);
    AUTO_SCRATCH uint32_t *array = NULL;
    for (uint32_t i = 0; i < COUNT; i++) {
        assert_null(SCRATCH_FIT(array, i + 1));
        array[i] += i;
    }
    assert_true(scratch_has_used_files());
    for (uint32_t i = 0; i < COUNT; i++)
        assert_int_equal(array[i], i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_limit_it_is_what_is_available),
        cmocka_unit_test(an_ancestors_limit_holds_less_what_is_in_use),
        cmocka_unit_test(a_container_of_version_1_sees_its_cgroup_as_the_top),
        cmocka_unit_test(an_array_keeps_its_contents_as_it_moves_to_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
