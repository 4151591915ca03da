#include "follow.h"

#include "tracer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// In a group of its own, the helper is out of reach of the terminal and of a command that signals its group.
static _Noreturn void help(int control, int log, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "lupe-follow");
    setpgid(0, 0);
    tracer_prepare(log);
    pid_t root;
    if (getppid() != parent || TEMP_FAILURE_RETRY(read(control, &root, sizeof root)) != sizeof root)
        _exit(1);
    int status = tracer_seize(root);
    send(control, &status, sizeof status, MSG_NOSIGNAL);
    if (status == 0)
        tracer_run();
    _exit(0);
}

int follow_open(struct follower *follower)
{
    *follower = (struct follower){.control = -1, .log = memfd_create("lupe-follow", MFD_CLOEXEC)};
    int ends[2];
    if (follower->log < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        close(ends[0]);
        help(ends[1], follower->log, parent);
    }
    int status = pid < 0 ? -errno : 0;
    close(ends[1]);
    follower->control = ends[0];
    follower->helper = pid < 0 ? 0 : pid;
    return status;
}

int follow_attach(struct follower *follower, pid_t pid)
{
    int status;
    if (send(follower->control, &pid, sizeof pid, MSG_NOSIGNAL) != sizeof pid ||
        TEMP_FAILURE_RETRY(read(follower->control, &status, sizeof status)) != sizeof status)
        return -EPIPE;
    return status;
}

bool follow_finish(struct follower *follower)
{
    if (follower->helper <= 0)
        return false;
    // A request that comes just before the helper's wait does not end that wait, so it is repeated.
    struct pollfd ended = {.fd = follower->control};
    do {
        kill(follower->helper, TRACER_STOP_SIGNAL);
        kill(follower->helper, SIGCONT);
    } while (poll(&ended, 1, 1) <= 0);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(follower->helper, &status, 0));
    follower->helper = 0;
    return status == 0;
}

void follow_close(struct follower *follower)
{
    if (follower->helper > 0) {
        kill(follower->helper, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(follower->helper, NULL, 0));
    }
    if (follower->control >= 0)
        close(follower->control);
    if (follower->log >= 0)
        close(follower->log);
    *follower = (struct follower){.control = -1, .log = -1};
}
