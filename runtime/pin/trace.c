// lupe-pin-trace PATH ARGV...: becomes a static program, which no library can enter, and has a tracer log
// each of its threads as it ends. The tracer is no parent or child of the program, so signals and waits stay
// as they were.
#include "../tracee.h"
#include "log.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_EXECUTABLE = 126 };

static void follow(pid_t program)
{
    int status;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        if (status >> 16 == PTRACE_EVENT_EXIT)
            log_task(program, thread);
        resume_tracee(thread, status >> 8);
    }
}

// Closing the gate lets the program start, traced or not.
static _Noreturn void run_tracer(pid_t program, int gate)
{
    setsid(); // away from the terminal's signals
    log_open(getenv("LUPE_PIN_LOG"));
    ptrace(PTRACE_SEIZE, program, NULL, (long)(PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT));
    close(gate);
    for (int stream = 0; stream < 3; stream++)
        close(stream);
    follow(program);
    _exit(0);
}

static void start_tracer(void)
{
    int gate[2];
    if (pipe(gate) != 0)
        return;
    prctl(PR_SET_PTRACER, getppid()); // Lupe adopts the tracer, and Yama then lets it attach
    pid_t program = getpid(), middle = fork();
    if (middle == 0) {
        if (fork() == 0)
            run_tracer(program, gate[1]);
        _exit(0);
    }
    close(gate[1]);
    if (middle > 0)
        waitpid(middle, NULL, 0);
    char nothing;
    (void)!read(gate[0], &nothing, 1);
    close(gate[0]);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        _exit(NOT_EXECUTABLE);
    start_tracer();
    execv(argv[1], argv + 2);
    perror(argv[1]);
    _exit(NOT_EXECUTABLE);
}
