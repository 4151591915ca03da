#include "witness.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE = 1000 }; // milliseconds, since somebody may have stopped the witness
enum { FORGET_ALL = 0 };  // in place of a signal

static pid_t witness;
static int line = -1;

// `pkill lupe` must not look like a signal to the group, or the command would never get it.
static void drop_name(void)
{
    static const char name[] = "witness";
    char piece[4096];
    size_t size = 0;
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    for (ssize_t got; (got = read(fd, piece, sizeof piece)) > 0;)
        size += (size_t)got;
    memset(program_invocation_name, 0, size);
    if (size >= sizeof name)
        memcpy(program_invocation_name, name, sizeof name);
    prctl(PR_SET_NAME, name);
}

static _Noreturn void testify(int socket)
{
    sigset_t all, one;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(socket, 0);
    closefrom(1);
    drop_name();
    for (int number; read(0, &number, sizeof number) == sizeof number;) {
        siginfo_t info;
        const struct timespec at_once = {0};
        while (number == FORGET_ALL && sigtimedwait(&all, &info, &at_once) > 0)
            continue;
        sigemptyset(&one);
        sigaddset(&one, number);
        pid_t sender = sigtimedwait(&one, &info, &at_once) > 0 ? info.si_pid : -1;
        send(0, &sender, sizeof sender, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void dismiss(void)
{
    if (waitpid(witness, NULL, WNOHANG) == 0 && kill(witness, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(witness, NULL, 0));
}

void witness_start(void)
{
    int ends[2];
    witness_saw(FORGET_ALL, 0);
    if (witness || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pid_t pid = _Fork();
    if (pid == 0)
        testify(ends[1]);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return;
    }
    witness = pid;
    line = ends[0];
    atexit(dismiss);
}

pid_t witness_pid(void)
{
    return witness;
}

// The kernel signals a group's newest members first, so the witness has a signal before this process does.
bool witness_saw(int number, pid_t sender)
{
    pid_t answer;
    if (!witness || send(line, &number, sizeof number, MSG_NOSIGNAL) < 0)
        return false;
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = line, .events = POLLIN}, 1, PATIENCE)) != 1) {
        shutdown(line, SHUT_RDWR); // a late answer would be taken for the next one
        return false;
    }
    return read(line, &answer, sizeof answer) == sizeof answer && answer == sender;
}
