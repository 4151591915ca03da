#include "inspect.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PATH_SIZE = 64, MOST_SYMBOL_TEXT = 64 << 20, KNOWN_PROGRAMS = 1021 };

static char piece[1 << 16]; // of the file that was read last

static size_t read_file(const char *path, char *text, size_t room)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t size = read(file, text, room);
    close(file);
    return size < 0 ? 0 : (size_t)size;
}

// The text lasts until the next call, and is empty if the task is gone.
static const char *read_task(pid_t pid, pid_t tid, const char *name)
{
    char path[PATH_SIZE];
    if (tid)
        snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    else
        snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    piece[read_file(path, piece, sizeof piece - 1)] = 0;
    return piece;
}

static int64_t field(const char *text, const char *key, int64_t absent)
{
    const char *at = strstr(text, key);
    return at ? strtoll(at + strlen(key), NULL, 10) : absent;
}

struct task_status inspect_status(pid_t id)
{
    const char *text = read_task(id, 0, "status");
    struct task_status status = {
        .process = (pid_t)field(text, "\nTgid:", id),
        .parent = (pid_t)field(text, "\nPPid:", 0),
        .peak_memory = field(text, "\nVmHWM:", -1) * 1024,
        .voluntary_switches = field(text, "\nvoluntary_ctxt_switches:", 0),
        .involuntary_switches = field(text, "\nnonvoluntary_ctxt_switches:", 0),
    };
    const char *at = *text ? text + strlen("Name:\t") : "\n";
    for (size_t i = 0; *at != '\n' && i < sizeof status.name - 1; i++, at++) {
        bool escaped = *at == '\\'; // a backslash or a newline
        at += escaped;
        status.name[i] = (char)(escaped && *at == 'n' ? '\n' : *at);
    }
    return status;
}

uint32_t inspect_arguments(pid_t pid, char *arguments, size_t room)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    return (uint32_t)read_file(path, arguments, room);
}

// A compiler has megabytes of names. In pieces they stay in the cache, and need no fresh pages.
static enum follow_program kind_by_names(int file, const Elf64_Shdr *strings)
{
    enum { OVERLAP = 16 }; // longer than any of the names
    enum follow_program kind = FOLLOW_PLAIN;
    size_t total = strings->sh_size <= MOST_SYMBOL_TEXT ? strings->sh_size : 0;
    for (size_t at = 0; at < total; at += sizeof piece - OVERLAP) {
        size_t wanted = total - at < sizeof piece ? total - at : sizeof piece;
        ssize_t size = pread(file, piece, wanted, (off_t)(strings->sh_offset + at));
#define HOLDS(text) (size > 0 && memmem(piece, (size_t)size, text, sizeof(text) - 1))
        if ((HOLDS("san_init\0") && (HOLDS("\0__asan_init\0") || HOLDS("\0__lsan_init\0"))) ||
            HOLDS("\0liblsan.so"))
            return FOLLOW_SANITIZED;
        if (HOLDS("\0ptrace\0"))
            kind = FOLLOW_DEBUGGER;
#undef HOLDS
    }
    return kind;
}

static bool read_section(int file, const Elf64_Ehdr *head, size_t index, Elf64_Shdr *section)
{
    off_t at = (off_t)(head->e_shoff + index * sizeof *section);
    return index < head->e_shnum && pread(file, section, sizeof *section, at) == sizeof *section;
}

// A task has one tracer at most, so programs that need one of their own are known by their dynamic symbols.
static enum follow_program kind_of_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FOLLOW_PLAIN;
    Elf64_Ehdr head;
    Elf64_Shdr section;
    enum follow_program kind = FOLLOW_PLAIN;
    if (read(file, &head, sizeof head) == sizeof head && head.e_ident[EI_CLASS] == ELFCLASS64)
        for (size_t i = 0; read_section(file, &head, i, &section); i++)
            if (section.sh_type == SHT_DYNSYM && read_section(file, &head, section.sh_link, &section)) {
                kind = kind_by_names(file, &section);
                break;
            }
    close(file);
    return kind;
}

// Lupe links ptrace, but seldom needs it, and scripts that run a suite are well worth following.
static bool is_own(const struct stat *file)
{
    struct stat own;
    return stat("/proc/self/exe", &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino;
}

enum follow_program inspect_program(pid_t pid)
{
    static struct known {
        dev_t device;
        ino_t inode;
        struct timespec changed;
        enum follow_program kind;
    } known[KNOWN_PROGRAMS];
    char path[PATH_SIZE];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (stat(path, &file) != 0)
        return FOLLOW_PLAIN;
    if (((file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
         (file.st_mode & S_ISGID && file.st_gid != getegid())) &&
        geteuid() != 0)
        return FOLLOW_PRIVILEGED;
    struct known *entry = &known[file.st_ino % KNOWN_PROGRAMS];
    if (entry->device != file.st_dev || entry->inode != file.st_ino ||
        entry->changed.tv_sec != file.st_ctim.tv_sec || entry->changed.tv_nsec != file.st_ctim.tv_nsec)
        *entry = (struct known){file.st_dev, file.st_ino, file.st_ctim,
                                is_own(&file) ? FOLLOW_PLAIN : kind_of_file(path)};
    return entry->kind;
}

// Sets the name and the faults, and the times in whole ticks.
static void read_stat(pid_t pid, pid_t tid, struct follow_record *record)
{
    enum { MINOR = 7, MAJOR = 9, USER = 11, SYSTEM = 12 }; // counted from the state, which follows the name
    const char *text = read_task(pid, tid, "stat"), *open = strchr(text, '('), *at = strrchr(text, ')');
    int64_t values[SYSTEM + 1];
    if (open && at)
        snprintf(record->name, sizeof record->name, "%.*s", (int)(at - open - 1), open + 1);
    for (int i = 0; i <= SYSTEM; i++) {
        at = at ? strchr(at + 1, ' ') : NULL;
        values[i] = at ? strtoll(at, NULL, 10) : -1;
    }
    int64_t tick = 1000000000 / sysconf(_SC_CLK_TCK);
    record->usage.minor_faults = values[MINOR];
    record->usage.major_faults = values[MAJOR];
    record->usage.user_time = values[USER] * tick;
    record->usage.system_time = values[SYSTEM] * tick;
}

// As the kernel does it: the exact time is split in the proportion of the ticks that fell in each mode.
static void split_time(struct follow_usage *usage, int64_t exact, int64_t user, int64_t both)
{
    usage->user_time = both > user ? (int64_t)((double)exact * (double)user / (double)both) : exact;
    usage->system_time = exact - usage->user_time;
}

void inspect_process(pid_t pid, struct follow_record *record)
{
    enum { BOTH, USER, EXACT, CLOCKS }; // the kernel's CPUCLOCK_PROF, _VIRT and _SCHED
    int64_t times[CLOCKS];
    read_stat(pid, 0, record);
    for (unsigned which = 0; which < CLOCKS; which++) {
        struct timespec time;
        if (clock_gettime((clockid_t)(~(unsigned)pid << 3 | which), &time) != 0)
            return;
        times[which] = time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
    }
    split_time(&record->usage, times[EXACT], times[USER], times[BOTH]);
}

void inspect_thread(pid_t pid, pid_t tid, struct follow_record *record)
{
    struct follow_usage *usage = &record->usage;
    read_stat(pid, tid, record);
    int64_t exact = strtoll(read_task(pid, tid, "schedstat"), NULL, 10);
    if (exact > 0 && usage->user_time >= 0)
        split_time(usage, exact, usage->user_time, usage->user_time + usage->system_time);
}

void inspect_take_rusage(const struct rusage *from, struct follow_usage *usage)
{
    usage->user_time = from->ru_utime.tv_sec * INT64_C(1000000000) + from->ru_utime.tv_usec * 1000;
    usage->system_time = from->ru_stime.tv_sec * INT64_C(1000000000) + from->ru_stime.tv_usec * 1000;
    usage->minor_faults = from->ru_minflt;
    usage->major_faults = from->ru_majflt;
    usage->voluntary_switches = from->ru_nvcsw;
    usage->involuntary_switches = from->ru_nivcsw;
}
