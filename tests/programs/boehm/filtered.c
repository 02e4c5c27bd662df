/* Has a seccomp filter that kills for any system call but those of -DALLOWED, as systemd's does. It
 * collects once more, and in a forked child, when it may go on. */
#include "probe.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifndef ALLOWED
#define ALLOWED SYS_getpid
#endif

static const unsigned CALLS[] = {ALLOWED,   SYS_write,           SYS_clone,
                                 SYS_wait4, SYS_set_robust_list, SYS_exit_group};
enum { CALL_COUNT = sizeof CALLS / sizeof *CALLS };

static int install_filter(void)
{
    struct sock_filter code[CALL_COUNT + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    for (unsigned i = 0; i < CALL_COUNT; i++)
        code[1 + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALLS[i], CALL_COUNT - i, 0);
    code[CALL_COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    code[CALL_COUNT + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){CALL_COUNT + 3, code});
}

int main(void)
{
    GC_INIT();
    if (install_filter() != 0)
        return EXIT_FAILURE;
    ready();
    GC_gcollect();
    int status = 0;
    if (fork() == 0)
        GC_gcollect();
    else
        wait(&status);
    return status != 0;
}
