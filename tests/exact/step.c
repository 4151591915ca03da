// Single-steps a command of one thread, and prints its instructions to standard error: all of them, or with
// -b those between its first two attempts to read the translator's counts.
#include "runtime/ledger.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_PERMITTED = 77 };

static struct user_regs_struct registers;

// False if the program has ended.
static bool advance(pid_t child, enum __ptrace_request how)
{
    int status = 0;
    ptrace(how, child, 0, 0);
    return waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP &&
           !ptrace(PTRACE_GETREGS, child, 0, &registers);
}

int main(int argc, char **argv)
{
    int status = 0;
    bool between = argc > 2 && !strcmp(argv[1], "-b");
    pid_t child = argc > 1 ? fork() : -1;
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0))
            _exit(NOT_PERMITTED);
        execvp(argv[1 + between], argv + 1 + between);
        _exit(127);
    }
    if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
        return WEXITSTATUS(status);
    for (int stops = 0; between && stops < 2 && advance(child, PTRACE_SYSCALL);)
        stops += registers.orig_rax == LEDGER_READ_CALL;
    long count = 1; // the last system call
    for (uint64_t before = 0; advance(child, PTRACE_SINGLESTEP) && registers.orig_rax != LEDGER_READ_CALL;) {
        count += registers.rip != before; // a repeated string instruction stops after each element
        before = registers.rip;
    }
    kill(child, SIGKILL);
    fprintf(stderr, "%ld\n", count);
    return 0;
}
