// Counts a command's instructions by single-stepping it, and prints that to standard error. One thread only.
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_PERMITTED = 77 };

static unsigned long address_in(pid_t child)
{
    struct user_regs_struct registers = {0};
    ptrace(PTRACE_GETREGS, child, 0, &registers);
    return registers.rip;
}

int main(int argc, char **argv)
{
    int status = 0;
    pid_t child = argc > 1 ? fork() : -1;
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0))
            _exit(NOT_PERMITTED);
        execvp(argv[1], argv + 1);
        _exit(127);
    }
    if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
        return WEXITSTATUS(status);
    long count = 1; // the call that ends the program never comes back
    for (unsigned long before = address_in(child), after;; before = after) {
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
        if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
            break;
        if (WSTOPSIG(status) != SIGTRAP)
            return 1;
        after = address_in(child);
        count += after != before; // a repeated string instruction stops after each element
    }
    fprintf(stderr, "%ld\n", count);
    return 0;
}
