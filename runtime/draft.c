#include "draft.h"

#include "shared.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANYONE = 0666, PIECE_BYTES = 1 << 30 };

int draft_open_in_memory(void)
{
    return shared_create("lupe-draft", 0);
}

int draft_open(const char *folder)
{
    int draft = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, ANYONE);
    if (draft >= 0)
        return draft;
    // NFS has no files without a name. The kernel says so only after it has checked the permissions.
    return errno == EOPNOTSUPP ? draft_open_in_memory() : -errno;
}

int draft_append(int draft, const char *data, size_t bytes)
{
    struct sigaction former;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN},
              &former); // `ulimit -f` is one more full disk
    ssize_t written = 0;
    for (; bytes > 0 && (written = TEMP_FAILURE_RETRY(write(draft, data, bytes))) > 0; bytes -= written)
        data += written;
    int status = written < 0 ? -errno : 0;
    sigaction(SIGXFSZ, &former, NULL);
    return status;
}

static int link_as(const char *source, const char *name)
{
    return linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

static int copy_as(int draft, const char *name, mode_t mode)
{
    int copy = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (copy < 0)
        return -errno;
    ssize_t sent;
    for (off_t at = 0; (sent = sendfile(copy, draft, &at, PIECE_BYTES)) > 0;)
        continue;
    int status = sent < 0 ? -errno : 0;
    return close(copy) != 0 && status == 0 ? -errno : status;
}

// Safe after vfork.
static int replace(int draft, const char *source, const char *target, const char *spare)
{
    struct stat old;
    mode_t mode = stat(target, &old) == 0 ? old.st_mode & ALLPERMS : 0;
    if (mode)
        fchmod(draft, mode);
    unlink(spare); // after a power cut, one may be left
    int status = link_as(source, spare) == 0 ? 0 : copy_as(draft, spare, mode ? mode : ANYONE);
    if (status == 0 && rename(spare, target) != 0)
        status = -errno;
    if (status != 0)
        unlink(spare);
    return status;
}

int draft_publish(int draft, const char *target, const char *spare)
{
    char source[32];
    snprintf(source, sizeof source, "/proc/self/fd/%d", draft);
    if (link_as(source, target) == 0)
        return 0;
    // Replacing a file takes two calls. A child makes them, since not even SIGKILL to this process or its
    // group then comes between the two.
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    volatile int status = -EINTR;
    // NOLINTBEGIN(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork): the child only makes system calls
    pid_t child = vfork();
    if (child == 0) {
        setpgid(0, 0);
        status = replace(draft, source, target, spare);
        _exit(0);
    }
    // NOLINTEND(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork)
    if (child > 0)
        waitpid(child, NULL, 0);
    else
        status = replace(draft, source, target, spare);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return status;
}
