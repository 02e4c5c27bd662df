/* Reading a live process that ends meanwhile. */
#include "core_reader/target/target.h"
#include "tests/unit/unit.h"

#include <elf.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

/* A forked child has its parent's files at the same addresses. */
TEST(the_files_stand_in_for_a_process_that_has_ended)
{
    static const char IN_THE_EXECUTABLE[] = "a constant";
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    CLEANUP(target) struct target *target = NULL;
    bool is_open = succeeded(target_open_process(child, &(struct file_options){0}, &target));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_true(is_open);

    char text[sizeof IN_THE_EXECUTABLE];
    assert_false(succeeded(target_read(target, (address)IN_THE_EXECUTABLE, text, sizeof text)));
    target_fall_back_on_files(target, false);
    /* The dynamic linker's file was not opened in time, and can no longer be checked. */
    assert_false(succeeded(target_read(target, getauxval(AT_BASE), text, SELFMAG)));
    assert_true(succeeded(target_read(target, (address)IN_THE_EXECUTABLE, text, sizeof text)));
    assert_string_equal(text, IN_THE_EXECUTABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_files_stand_in_for_a_process_that_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
