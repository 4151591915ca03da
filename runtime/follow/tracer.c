#include "tracer.h"

#include "../clock.h"
#include "../tracee.h"
#include "inspect.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_IDS = 1 << 22, // the kernel's PID_MAX_LIMIT
    OWN_EVENTS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT,
    ALL_EVENTS = OWN_EVENTS | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK,
};

struct process {
    struct follow_record record; // grows into that of its death
    int64_t stops;               // for the tracer, each of which the kernel counts as a voluntary switch
    bool has_children, keeps_children;
};

struct task {
    struct process *process; // NULL if the id is not in use
    int64_t start, finish;
    bool unannounced; // it showed up before its creator's event did
};

static struct task *tasks; // by id; only the pages in use take memory
static pid_t lowest_id = MOST_IDS, highest_id;
static uint32_t births;
static int log_file;
static volatile sig_atomic_t stopping;

static void *needed(void *memory)
{
    if (!memory)
        _exit(1);
    return memory;
}

static void put(struct follow_record record, enum follow_event event, char *text)
{
    record.event = event;
    struct iovec parts[] = {{&record, sizeof record}, {text, record.text_size}};
    if (TEMP_FAILURE_RETRY(writev(log_file, parts, 2)) != (ssize_t)(sizeof record + record.text_size))
        _exit(1);
}

static void add_task(pid_t id, struct process *process, int64_t now)
{
    tasks[id] = (struct task){.process = process, .start = now};
    process->record.threads++;
    lowest_id = id < lowest_id ? id : lowest_id;
    highest_id = id > highest_id ? id : highest_id;
}

static void add_process(pid_t pid, struct process *parent, int64_t now)
{
    struct process *process = needed(calloc(1, sizeof *process));
    process->record = (struct follow_record){.process = ++births, .id = pid, .start = now, .time = now};
    process->record.usage.peak_memory = -1;
    if (parent) {
        process->record.parent = parent->record.process;
        parent->has_children = true;
    }
    add_task(pid, process, now);
    put(process->record, FOLLOW_BIRTH, NULL);
}

static void meet_unannounced(pid_t id, int64_t now)
{
    struct task_status status = inspect_status(id);
    if (status.process != id && tasks[status.process].process)
        add_task(id, tasks[status.process].process, now);
    else
        add_process(id, tasks[status.parent].process, now);
    tasks[id].unannounced = true;
}

// SIGKILL can move a task on to its last stop meanwhile, whose message is another.
static bool read_message(pid_t id, int event, unsigned long *message)
{
    siginfo_t info;
    return ptrace(PTRACE_GETEVENTMSG, id, NULL, message) == 0 &&
           ptrace(PTRACE_GETSIGINFO, id, NULL, &info) == 0 && info.si_code >> 8 == event;
}

static void on_creation(pid_t creator, int event, int64_t now)
{
    unsigned long id;
    if (!read_message(creator, event, &id))
        return;
    struct process *process = tasks[creator].process;
    if (tasks[id].unannounced)
        tasks[id].unannounced = false;
    else if (event == PTRACE_EVENT_CLONE && tgkill(process->record.id, (pid_t)id, 0) == 0)
        add_task((pid_t)id, process, now);
    else
        add_process((pid_t)id, process, now);
}

// Returns whether the process is still followed.
static bool on_exec(pid_t pid, int64_t now)
{
    static char arguments[FOLLOW_MOST_TEXT];
    struct process *process = tasks[pid].process;
    // A thread that calls exec takes over the id of its process, and ptrace refuses it until it is waited
    // for.
    siginfo_t info;
    unsigned long former;
    if (process->record.threads > 1 && waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG | __WALL) == 0 &&
        read_message(pid, PTRACE_EVENT_EXEC, &former) && (pid_t)former != pid)
        tasks[former].process = NULL;
    tasks[pid].finish = 0;
    struct follow_record record = process->record;
    record.time = now;
    record.text_size = inspect_arguments(pid, arguments, sizeof arguments);
    record.program = inspect_program(pid);
    put(record, FOLLOW_EXEC, arguments);
    if (record.program == FOLLOW_SANITIZED) {
        ptrace(PTRACE_DETACH, pid, NULL, NULL);
        tasks[pid].process = NULL;
        free(process);
        return false;
    }
    if (process->keeps_children != (record.program == FOLLOW_DEBUGGER)) {
        process->keeps_children = !process->keeps_children;
        ptrace(PTRACE_SETOPTIONS, pid, NULL, (long)(process->keeps_children ? OWN_EVENTS : ALL_EVENTS));
    }
    return true;
}

// The last moment at which a task has its memory. rusage's peak would include the parent's and the
// children's.
static void on_leaving(pid_t id, int64_t now)
{
    struct follow_record *record = &tasks[id].process->record;
    unsigned long message;
    if (tasks[id].process->has_children) // waits until the task is off its CPU, and so this stop is counted
        ptrace(PTRACE_GETEVENTMSG, id, NULL, &message);
    struct task_status status = inspect_status(id);
    tasks[id].finish = now;
    if (status.peak_memory > record->usage.peak_memory)
        record->usage.peak_memory = status.peak_memory;
    record->usage.voluntary_switches += status.voluntary_switches;
    record->usage.involuntary_switches += status.involuntary_switches;
    if (id == record->id)
        memcpy(record->name, status.name, sizeof record->name);
}

static void on_stop(pid_t id, int code, int64_t now)
{
    int event = code >> 8;
    tasks[id].process->stops += event != PTRACE_EVENT_STOP || (code & 0xff) == SIGTRAP; // not for job control
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        on_creation(id, event, now);
    else if (event == PTRACE_EVENT_EXIT)
        on_leaving(id, now);
    else if (event == PTRACE_EVENT_EXEC && !on_exec(id, now))
        return;
    resume_tracee(id, code);
}

static void put_thread(pid_t id, int64_t now)
{
    const struct task *task = &tasks[id];
    struct follow_record record = {.process = task->process->record.process, .id = id, .start = task->start};
    record.time = task->finish ? task->finish : now;
    inspect_thread(task->process->record.id, id, &record);
    put(record, FOLLOW_THREAD, NULL);
}

static void put_end(struct process *process, enum follow_event event)
{
    int64_t *switches = &process->record.usage.voluntary_switches;
    *switches = *switches > process->stops ? *switches - process->stops : 0;
    put(process->record, event, NULL);
}

// The task is a zombie, which its parent cannot see until the tracer has waited for it.
static void on_death(const siginfo_t *info, const struct rusage *usage, int64_t now)
{
    pid_t id = info->si_pid;
    struct process *process = tasks[id].process;
    struct follow_record *record = &process->record;
    if (record->threads > 1)
        put_thread(id, now);
    if (id == record->id) {
        record->time = now;
        *(info->si_code == CLD_EXITED ? &record->status : &record->signal) = info->si_status;
        if (process->has_children || !record->name[0])
            inspect_process(id, record);
        if (!process->has_children)
            inspect_take_rusage(usage, &record->usage);
        put_end(process, FOLLOW_DEATH);
        free(process);
    }
    tasks[id].process = NULL;
    TEMP_FAILURE_RETRY(waitpid(id, NULL, __WALL));
}

static void put_survivors(void)
{
    int64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    for (pid_t id = lowest_id; id <= highest_id; id++) {
        struct process *process = tasks[id].process;
        if (process && process->record.threads > 1)
            put_thread(id, now);
        if (process && process->record.id == id) {
            on_leaving(id, now);
            process->record.time = now;
            inspect_process(id, &process->record);
            put_end(process, FOLLOW_RUNNING);
        }
    }
}

static void ask_to_stop(int number)
{
    stopping = number;
}

// Tasks wait for the tracer. From Linux 6.12 on, a short time slice lets it go first on a busy CPU.
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime = 100000; // nanoseconds
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void tracer_prepare(int log)
{
    ask_for_short_slices();
    log_file = log;
    tasks = needed(calloc(MOST_IDS, sizeof *tasks));
    sigaction(TRACER_STOP_SIGNAL, &(struct sigaction){.sa_handler = ask_to_stop}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, TRACER_STOP_SIGNAL);
    sigdelset(&blocked, SIGCHLD); // unblocked, it is dropped at once
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

int tracer_seize(pid_t root)
{
    if (ptrace(PTRACE_SEIZE, root, NULL, (long)ALL_EVENTS) != 0)
        return -errno;
    add_process(root, NULL, clock_nanoseconds(CLOCK_MONOTONIC));
    return 0;
}

void tracer_run(void)
{
    while (!stopping) {
        siginfo_t info;
        struct rusage usage;
        // Only the system call gives the usage. Resuming a task consumes its stop.
        if (syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL, &usage) != 0) {
            if (errno == EINTR)
                continue;
            return;
        }
        int64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
        if (!tasks[info.si_pid].process)
            meet_unannounced(info.si_pid, now);
        if (info.si_code == CLD_TRAPPED)
            on_stop(info.si_pid, info.si_status, now);
        else
            on_death(&info, &usage, now);
    }
    put_survivors();
}
