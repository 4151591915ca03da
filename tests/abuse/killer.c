// Usage: killer MICROSECONDS VICTIM SIGNAL COMMAND... Starts the command, and after that time sends the
// signal to the victim: `lupe`, its `group`, or its `child`. Prints how long the command ran, in
// microseconds. It fails, and names them, if any processes are still there after a while.
#include "runtime/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 20, PAUSE_US = 200 };

static int64_t microseconds(void)
{
    return (int64_t)clock_nanoseconds(CLOCK_MONOTONIC) / 1000;
}

static void show(pid_t pid)
{
    char path[64], line[80] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    fprintf(stderr, "still there: %s\n", fgets(line, sizeof line, file) ? line : "?");
    fclose(file);
}

static void signal_children(pid_t parent, int number, bool shows)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent, parent);
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    for (char word[16]; fscanf(file, "%15s", word) == 1;) {
        pid_t child = (pid_t)strtol(word, NULL, 10);
        if (shows)
            show(child);
        if (getpgid(child) == parent || shows) // one that has left the group is no command
            kill(child, number);
    }
    fclose(file);
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

static bool all_have_ended(void)
{
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return reaped < 0 && errno == ECHILD;
}

static pid_t start(char **argv)
{
    pid_t pid = fork();
    if (pid == 0) {
        setpgid(0, 0);
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        execvp(argv[0], argv);
        _exit(127);
    }
    setpgid(pid, pid);
    return pid;
}

int main(int argc, char **argv)
{
    if (argc < 5 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return 2;
    int64_t began = microseconds(), moment = began + strtol(argv[1], NULL, 10);
    int number = (int)strtol(argv[3], NULL, 10);
    bool aims_at_child = strcmp(argv[2], "child") == 0;
    pid_t lupe = start(argv + 4);
    if (lupe < 0)
        return 2;
    while (microseconds() < moment && !has_ended(lupe))
        usleep(moment - microseconds() > PAUSE_US ? PAUSE_US : 1);
    if (!aims_at_child)
        kill(strcmp(argv[2], "group") == 0 ? -lupe : lupe, number);
    int64_t deadline = microseconds() + PATIENCE_SECONDS * INT64_C(1000000);
    for (; microseconds() < deadline && !has_ended(lupe); usleep(PAUSE_US))
        if (aims_at_child)
            signal_children(lupe, number, false);
    printf("%lld\n", (long long)(microseconds() - began));
    for (; microseconds() < deadline; usleep(PAUSE_US))
        if (all_have_ended())
            return 0;
    for (; !all_have_ended(); usleep(100 * PAUSE_US))
        signal_children(getpid(), SIGKILL, true);
    return 1;
}
