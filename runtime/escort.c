#include "escort.h"

#include "tracee.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct thread {
    struct thread *next;
    struct escort_entry entry;
    size_t opened;
    int counters[];
};

struct helper {
    const struct counter_request *requests;
    size_t count;
    FILE *log;
    struct thread *threads;
};

static pid_t process_of(pid_t tid)
{
    char line[256];
    pid_t pid = tid;
    snprintf(line, sizeof line, "/proc/%d/status", tid);
    FILE *status = fopen(line, "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "Tgid:", strlen("Tgid:")) == 0)
            pid = (pid_t)strtol(line + strlen("Tgid:"), NULL, 10);
    if (status)
        fclose(status);
    return pid;
}

static void admit(struct helper *helper, pid_t tid, bool on_exec)
{
    struct thread *thread = calloc(1, sizeof *thread + helper->count * sizeof(int));
    if (!thread)
        _exit(1);
    thread->entry = (struct escort_entry){.pid = process_of(tid), .tid = tid};
    thread->next = helper->threads;
    helper->threads = thread;
    const int *leader = NULL;
    for (; thread->opened < helper->count; thread->opened++) {
        struct counter_request request = helper->requests[thread->opened];
        int *counter = &thread->counters[thread->opened];
        request.pid = tid;
        request.on_exec = on_exec;
        request.leader = request.leader ? leader : NULL;
        leader = request.leader ? leader : counter;
        if ((*counter = counter_open(&request)) < 0) {
            thread->entry.error = *counter == -ESRCH ? 0 : -*counter; // one that is gone has done nothing
            return;
        }
    }
}

static void dismiss(struct helper *helper, struct thread **link)
{
    struct thread *thread = *link;
    for (size_t i = 0; i < helper->count; i++) {
        struct counter_reading reading = {0};
        int status = i < thread->opened ? counter_read(thread->counters[i], &reading) : 0;
        thread->entry.error = status < 0 ? -status : thread->entry.error;
        fwrite(&reading, sizeof reading, 1, helper->log);
    }
    fwrite(&thread->entry, sizeof thread->entry, 1, helper->log);
    while (thread->opened > 0)
        close(thread->counters[--thread->opened]);
    *link = thread->next;
    free(thread);
}

static void attend(struct helper *helper)
{
    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0;) {
        struct thread **link = &helper->threads;
        while (*link && (*link)->entry.tid != tid)
            link = &(*link)->next;
        if (!WIFSTOPPED(status)) {
            if (*link)
                dismiss(helper, link);
            continue;
        }
        if (!*link)
            admit(helper, tid, false);
        resume_tracee(tid, status >> 8);
    }
}

static _Noreturn void serve(struct helper *helper, int line)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    struct pollfd sources[] = {{line, POLLIN, 0}, {signalfd(-1, &signals, SFD_NONBLOCK), POLLIN, 0}};
    pid_t command;
    if (!helper->log || sources[1].fd < 0 || read(line, &command, sizeof command) != sizeof command)
        _exit(1);
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    int error = ptrace(PTRACE_SEIZE, command, NULL, options) == 0 ? 0 : errno;
    if (!error)
        admit(helper, command, true);
    error = error ? error : helper->threads->entry.error;
    if (write(line, &error, sizeof error) < 0 || error)
        _exit(1);
    while (!sources[0].revents) {
        struct signalfd_siginfo news;
        poll(sources, 2, -1);
        (void)!read(sources[1].fd, &news, sizeof news);
        attend(helper);
    }
    (void)!read(line, &command, sizeof command); // left unread, it would reset the line
    while (helper->threads)
        dismiss(helper, &helper->threads);
    error = fflush(helper->log) == 0 && !ferror(helper->log) ? 0 : ENOSPC;
    _exit(write(line, &error, sizeof error) < 0);
}

int escort_start(struct escort *escort, const struct counter_request *requests, size_t count)
{
    int ends[2];
    *escort = (struct escort){.count = count};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    escort->line = ends[0];
    escort->log = memfd_create("lupe-threads", MFD_CLOEXEC);
    pid_t helper = escort->log < 0 ? -1 : fork();
    if (helper == 0)
        serve(&(struct helper){requests, count, fdopen(escort->log, "w"), NULL}, ends[1]);
    int status = helper < 0 ? -errno : 0;
    close(ends[1]);
    escort->helper = helper;
    if (status < 0)
        escort_close(escort);
    return status;
}

static int ask(const struct escort *escort, pid_t word)
{
    int error;
    bool answered = send(escort->line, &word, sizeof word, MSG_NOSIGNAL) > 0 &&
                    TEMP_FAILURE_RETRY(read(escort->line, &error, sizeof error)) == sizeof error;
    return answered ? -error : -EPIPE;
}

int escort_follow(struct escort *escort, pid_t command)
{
    return ask(escort, command);
}

int escort_finish(struct escort *escort)
{
    int status = ask(escort, 0);
    return status == 0 && lseek(escort->log, 0, SEEK_SET) < 0 ? -errno : status;
}

bool escort_next(struct escort *escort, struct escort_entry *entry, struct counter_reading *readings)
{
    ssize_t size = (ssize_t)(escort->count * sizeof *readings);
    return read(escort->log, readings, (size_t)size) == size &&
           read(escort->log, entry, sizeof *entry) == sizeof *entry;
}

void escort_close(struct escort *escort)
{
    if (escort->helper == 0)
        return;
    if (escort->helper > 0 && kill(escort->helper, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(escort->helper, NULL, 0));
    close(escort->line);
    if (escort->log >= 0)
        close(escort->log);
    escort->helper = 0;
}
