#include "process.h"

#include "background.h"
#include "clock.h"
#include "gate/gate.h"
#include "lineage.h"
#include "relay.h"
#include "witness.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static struct rlimit former_descriptor_limit;
static bool descriptor_limit_raised;
static int open_processes;
static struct process *by_slot[RELAY_MAX_TARGETS];

// Descendants that outlived their command. They are this process's children now, so it must bury them.
static pid_t *strays;
static size_t stray_count;
static struct process_usage unburied; // minus what they had used, which is no work of this process

bool process_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max)
        return false;
    former_descriptor_limit = limit;
    limit.rlim_cur = limit.rlim_max;
    descriptor_limit_raised = setrlimit(RLIMIT_NOFILE, &limit) == 0;
    return descriptor_limit_raised;
}

static pid_t first_parent;

// The kernel also signals when only the thread that started this process has ended.
static void end_if_orphaned(int number)
{
    (void)number;
    if (getppid() != first_parent)
        raise(SIGKILL);
}

void process_end_with_parent(void)
{
    first_parent = getppid();
    sigaction(SIGIO, &(struct sigaction){.sa_handler = end_if_orphaned, .sa_flags = SA_RESTART}, NULL);
    prctl(PR_SET_PDEATHSIG, SIGIO);
    end_if_orphaned(0);
    // A parent that had gone before that shows in the pipe that it was reading.
    struct pollfd messages = {.fd = STDERR_FILENO};
    if (poll(&messages, 1, 0) == 1 && messages.revents & (POLLERR | POLLHUP))
        raise(SIGKILL);
}

static void add_usage(struct process_usage *sum, const struct rusage *usage, int sign)
{
    sum->user_time += sign * (usage->ru_utime.tv_sec * INT64_C(1000000) + usage->ru_utime.tv_usec);
    sum->system_time += sign * (usage->ru_stime.tv_sec * INT64_C(1000000) + usage->ru_stime.tv_usec);
    sum->minor_faults += sign * usage->ru_minflt;
    sum->major_faults += sign * usage->ru_majflt;
    sum->voluntary_switches += sign * usage->ru_nvcsw;
    sum->involuntary_switches += sign * usage->ru_nivcsw;
}

void process_own_usage(struct process_usage *usage)
{
    struct rusage part;
    *usage = unburied;
    getrusage(RUSAGE_SELF, &part);
    add_usage(usage, &part, 1);
    getrusage(RUSAGE_CHILDREN, &part);
    add_usage(usage, &part, 1);
}

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void append(pid_t **list, size_t *count, pid_t pid)
{
    pid_t *longer = realloc(*list, (*count + 1) * sizeof pid);
    if (!longer)
        return;
    longer[(*count)++] = pid;
    *list = longer;
}

// The caller frees the list. Orphans become children of the main thread.
static pid_t *list_children(size_t *count)
{
    *count = 0;
    if (!has_children())
        return NULL;
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    pid_t *children = NULL;
    for (char word[16]; fscanf(file, "%15s", word) == 1;)
        append(&children, count, (pid_t)strtol(word, NULL, 10));
    fclose(file);
    return children;
}

static bool descends_from(const struct process *process, pid_t child)
{
    if (relay_aims_at(child) || child == witness_pid())
        return false;
    int64_t lineage = lineage_of(child);
    if (lineage > 0 || (lineage == LINEAGE_UNMARKED && process->lineage > 0))
        return lineage == process->lineage;
    for (size_t i = 0; i < process->stranger_count; i++)
        if (process->strangers[i] == child)
            return false;
    return true;
}

pid_t *process_orphans(const struct process *process, size_t *count)
{
    size_t total;
    pid_t *children = list_children(&total);
    *count = 0;
    for (size_t i = 0; i < total; i++)
        if (descends_from(process, children[i]))
            children[(*count)++] = children[i];
    return children;
}

const struct process *process_find(pid_t pid)
{
    for (int slot = 0; slot < RELAY_MAX_TARGETS; slot++)
        if (by_slot[slot] && by_slot[slot]->pid == pid)
            return by_slot[slot];
    return NULL;
}

static bool is_of_closed_command(pid_t child)
{
    int64_t lineage = lineage_of(child);
    for (int slot = 0; slot < RELAY_MAX_TARGETS; slot++)
        if (by_slot[slot] && by_slot[slot]->lineage == lineage)
            return false;
    return lineage > 0 && !relay_aims_at(child);
}

static bool bury(pid_t pid)
{
    struct rusage usage;
    pid_t reaped = wait4(pid, NULL, WNOHANG, &usage);
    if (reaped > 0)
        add_usage(&unburied, &usage, -1);
    return reaped != 0;
}

// A stray's own orphans come here too, while any command runs.
static void bury_strays(void)
{
    size_t count;
    pid_t *children = list_children(&count);
    for (size_t i = 0; i < count; i++)
        if (is_of_closed_command(children[i]))
            bury(children[i]);
    free(children);
    for (size_t i = stray_count; i-- > 0;)
        if (bury(strays[i]))
            strays[i] = strays[--stray_count];
}

// Returns only on failure, with errno. Safe after vfork.
static int become(const struct process *process, const struct process_request *request, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return ESRCH;
    for (int stream = 0; stream < 3; stream++) {
        int source = request->streams[stream];
        if (source >= 0 && (source == stream ? fcntl(stream, F_SETFD, 0) : dup2(source, stream)) < 0)
            return errno;
    }
    // Outside its terminal's foreground group, it could not read from there.
    if (request->sheltered && tcgetpgrp(STDIN_FILENO) != getpgrp())
        setpgid(0, 0);
    if (request->affinity && affinity_set(0, request->affinity) < 0)
        return errno;
    lineage_join(process->lineage);
    if (descriptor_limit_raised)
        setrlimit(RLIMIT_NOFILE, &former_descriptor_limit);
    relay_restore_in_child();
    execve(request->path, request->argv, request->envp);
    return errno;
}

// vfork copies no page tables, so its cost does not grow with the script's memory.
static int start_at_once(struct process *process, const struct process_request *request)
{
    volatile int error = 0;
    pid_t parent = getpid();
    process->start = clock_nanoseconds(CLOCK_MONOTONIC);
    relay_note_early_signals(process->slot);
    // NOLINTBEGIN(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork): the child only makes system calls
    pid_t pid = vfork();
    if (pid == 0) {
        error = become(process, request, parent);
        _exit(127);
    }
    // NOLINTEND(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork)
    if (pid < 0)
        return -errno;
    process->pid = pid;
    return -error;
}

// Returns only on failure, with errno.
static int become_gatekeeper(int gate, const struct process *process, const struct process_request *request,
                             pid_t parent)
{
    size_t count = 0;
    while (request->argv[count])
        count++;
    size_t size = (count + 4) * sizeof(char *);
    char **words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (words == MAP_FAILED || fcntl(gate, F_SETFD, 0) != 0)
        return errno;
    char descriptor[16];
    snprintf(descriptor, sizeof descriptor, "%d", gate);
    words[0] = (char *)request->gatekeeper;
    words[1] = descriptor;
    words[2] = (char *)request->path;
    memcpy(words + 3, request->argv, count * sizeof *words);
    struct process_request keeper = *request;
    keeper.path = request->gatekeeper;
    keeper.argv = words;
    return become(process, &keeper, parent);
}

static _Noreturn void wait_at_gate(int gate, const struct process *process,
                                   const struct process_request *request, pid_t parent)
{
    gate = gate < 3 ? fcntl(gate, F_DUPFD_CLOEXEC, 3) : gate;
    if (request->affinity)
        affinity_set(0, request->affinity);
    if (request->traceable)
        prctl(PR_SET_PTRACER, parent);
    if (request->gatekeeper || request->traceable)
        gate_report(gate, request->gatekeeper ? become_gatekeeper(gate, process, request, parent) : 0);
    if (!request->gatekeeper && gate_pass(gate))
        gate_report(gate, become(process, request, parent));
    _exit(127);
}

static int start_held(struct process *process, const struct process_request *request)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    pid_t parent = getpid();
    relay_note_early_signals(process->slot);
    pid_t pid = _Fork();
    if (pid == 0) {
        close(ends[0]);
        wait_at_gate(ends[1], process, request, parent);
    }
    int error = pid < 0 ? errno : 0;
    close(ends[1]);
    if ((request->gatekeeper || request->traceable) && pid > 0)
        TEMP_FAILURE_RETRY(read(ends[0], &error, sizeof error));
    process->gate = ends[0];
    process->pid = pid < 0 ? 0 : pid;
    return -error;
}

static void *note_end(void *argument)
{
    struct process *process = argument;
    siginfo_t info;
    if (waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOWAIT) == 0)
        process->seen_ended = clock_nanoseconds(CLOCK_MONOTONIC);
    return NULL;
}

// A handler of SIGCHLD would not do, since system() blocks that signal.
static int start_timekeeper(struct process *process)
{
    int status = background_start(&process->timekeeper, NULL, note_end, process);
    process->has_timekeeper = status == 0;
    return status;
}

int process_start(struct process *process, const struct process_request *request)
{
    *process = (struct process){.gate = -1, .linger = request->linger, .slot = relay_reserve()};
    if (process->slot < 0)
        return process->slot;
    if (request->sheltered)
        relay_shelter(process->slot);
    process->open = true;
    process->child_news = relay_child_news();
    // Orphans come to this process and not to init, so that what they used is counted.
    if (open_processes++ == 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    bury_strays();
    process->strangers = list_children(&process->stranger_count);
    if (request->witnessed)
        witness_start();
    // A wrapper's only command has none to be told from, and inherits every limit as it is.
    static bool has_started_any;
    process->lineage = request->witnessed && !has_started_any ? LINEAGE_UNMARKED : lineage_new();
    has_started_any = true;
    by_slot[process->slot] = process;
    int status = request->hold ? start_held(process, request) : start_at_once(process, request);
    if (status == 0 && request->unattended)
        status = start_timekeeper(process);
    relay_aim(process->slot, process->pid);
    if (status < 0)
        process_close(process);
    return status;
}

int process_release(struct process *process)
{
    if (process->gate < 0)
        return 0;
    struct rusage before;
    int error = 0;
    process->start = clock_nanoseconds(CLOCK_MONOTONIC);
    if (send(process->gate, "", 1, MSG_NOSIGNAL) == 1 && read(process->gate, &before, sizeof before) > 0) {
        add_usage(&process->usage, &before, -1);
        add_usage(&process->held, &before, 1);
        if (read(process->gate, &error, sizeof error) != sizeof error)
            error = 0;
    }
    close(process->gate);
    process->gate = -1;
    return -error;
}

static bool reap(struct process *process, pid_t pid, int options)
{
    int status;
    struct rusage usage;
    pid_t reaped = TEMP_FAILURE_RETRY(wait4(pid, &status, options, &usage));
    if (reaped == 0)
        return false;
    if (reaped > 0)
        add_usage(&process->usage, &usage, 1);
    if (pid == process->pid) {
        process->end = clock_nanoseconds(CLOCK_MONOTONIC);
        if (process->has_timekeeper && pthread_join(process->timekeeper, NULL) == 0 &&
            process->seen_ended > process->start && process->seen_ended < process->end)
            process->end = process->seen_ended;
        process->wait_status = reaped > 0 ? status : -1;
        process->ended = true;
        relay_aim(process->slot, 0);
    }
    return true;
}

static void reap_ended(struct process *process)
{
    siginfo_t command = {0};
    if (process->linger)
        waitid(P_PID, (id_t)process->pid, &command, WEXITED | WNOHANG | WNOWAIT);
    else
        reap(process, process->pid, WNOHANG);
    size_t count;
    pid_t *orphans = process_orphans(process, &count);
    for (size_t i = 0; i < count; i++)
        if (!reap(process, orphans[i], WNOHANG) && process->ended) {
            process->survivors = true;
            append(&strays, &stray_count, orphans[i]);
        }
    free(orphans);
    bury_strays();
    if (command.si_pid) { // a fresh list, since an orphan that has just ended may have left its own
        free(process_orphans(process, &count));
        if (count == 0)
            reap(process, process->pid, WNOHANG);
    }
}

int process_wait(struct process *process, int64_t nanoseconds)
{
    int64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + nanoseconds;
    for (;;) {
        unsigned news = relay_child_news(); // looking for ended children costs more than a sample does
        if (!process->ended && news != process->child_news)
            reap_ended(process);
        process->child_news = news;
        if (relay_take_condemnation())
            process_kill(process);
        int interruption = relay_take_interruption();
        if (interruption && process->linger) {
            process->linger = false;
            process->child_news = 0;
        }
        int64_t left = deadline - clock_nanoseconds(CLOCK_MONOTONIC);
        if (interruption || process->ended || (nanoseconds >= 0 && left <= 0))
            return interruption;
        relay_sleep(nanoseconds < 0 ? -1 : left, -1);
    }
}

void process_kill(struct process *process)
{
    if (!process->ended && process->pid > 0) {
        kill(process->pid, SIGKILL);
        reap(process, process->pid, 0);
    }
    // Each generation's death hands the next one over.
    for (bool found = true; found;) {
        size_t count;
        pid_t *orphans = process_orphans(process, &count);
        found = false;
        for (size_t i = 0; i < count; i++)
            if (kill(orphans[i], SIGKILL) == 0)
                found = reap(process, orphans[i], 0);
        free(orphans);
    }
}

void process_close(struct process *process)
{
    if (!process->open)
        return;
    if (!process->ended)
        process_kill(process);
    if (process->gate >= 0)
        close(process->gate);
    free(process->strangers);
    by_slot[process->slot] = NULL;
    if (--open_processes == 0)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    relay_release(process->slot);
    process->open = false;
}
