#include "exec.h"

#include "accounts.h"
#include "allowance.h"
#include "guest.h"
#include "signals.h"
#include "syscalls.h"

#include <fcntl.h>
#include <linux/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

// /proc/self has no such link once the first thread has ended.
#define TRANSLATOR "/proc/thread-self/exe"

char ledger_path[64];

static bool gains_privilege(int fd, const struct stat *status)
{
    bool changes_user = status->st_mode & S_ISUID && status->st_uid != SYS(geteuid);
    bool changes_group =
        status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != SYS(getegid);
    bool has_capabilities = SYS(fgetxattr, fd, "security.capability") > 0 && SYS(geteuid);
    struct statfs mount = {0};
    return (changes_user || changes_group || has_capabilities) && SYS(prctl, PR_GET_NO_NEW_PRIVS) != 1 &&
           !SYS(fstatfs, fd, &mount) && !(mount.f_flags & ST_NOSUID);
}

static bool is_translator(const struct stat *status)
{
    struct stat own = {0};
    return !SYS(stat, TRANSLATOR, &own) && own.st_dev == status->st_dev && own.st_ino == status->st_ino;
}

// The errors that exec itself would give. Opening a device or a pipe to find out might block.
static long check_executable(int folder, const char *path, int flags, struct stat *status)
{
    long error = SYS(newfstatat, folder, path, status, flags & AT_SYMLINK_NOFOLLOW);
    if (error)
        return error;
    if (!S_ISREG(status->st_mode))
        return S_ISLNK(status->st_mode) ? -ELOOP : -EACCES;
    error = SYS(faccessat2, folder, path, X_OK, AT_EACCESS);
    return error == -ENOSYS || error == -EPERM ? SYS(faccessat, folder, path, X_OK) : error;
}

static char *skip(char *text, bool blanks)
{
    while (*text && (*text == ' ' || *text == '\t') == blanks)
        text++;
    return text;
}

// Returns the interpreter, or null if the line names none.
static const char *read_script_line(struct target *target, char *line)
{
    char *end = line;
    while (*end && *end != '\n')
        end++;
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    *end = 0;
    char *interpreter = skip(line + 2, true), *interpreter_end = skip(interpreter, false);
    char *argument = skip(interpreter_end, true);
    if (*argument)
        target->words[target->word_count++] = argument;
    *interpreter_end = 0;
    target->words[target->word_count++] = interpreter;
    return *interpreter ? interpreter : NULL;
}

static const char *examine_program(struct target *target, int fd, const struct stat *status)
{
    char interpreter[PATH_BYTES];
    struct stat interpreter_status = {0};
    const char *obstacle = image_read(&target->image, fd);
    if (obstacle)
        return obstacle;
    if (gains_privilege(fd, status))
        return "gains privileges (setuid, setgid or file capabilities)";
    if (is_translator(status))
        return "is Lupe's translator, which cannot translate itself";
    if (image_interpreter(&target->image, interpreter))
        target->error = check_executable(AT_FDCWD, interpreter, 0, &interpreter_status);
    return NULL;
}

void find_target(struct target *target, int folder, const char *path, int flags)
{
    target->obstacle = NULL;
    target->word_count = 0;
    for (int depth = 0; depth < MAX_SCRIPT_DEPTH; depth++, folder = AT_FDCWD, flags = 0) {
        struct stat status = {0};
        char *line = memset(target->lines[depth], 0, sizeof target->lines[depth]);
        if ((target->error = check_executable(folder, path, flags, &status)))
            return;
        int fd = (int)SYS(openat, folder, path, O_RDONLY | O_CLOEXEC);
        if (fd < 0) {
            target->obstacle = "cannot be opened for reading";
            return;
        }
        SYS(pread64, fd, line, SCRIPT_LINE_BYTES - 1, 0);
        path = starts_with(line, "#!") ? read_script_line(target, line) : NULL;
        if (!path)
            target->obstacle = examine_program(target, fd, &status);
        if (path || target->obstacle || target->error)
            SYS(close, fd);
        if (!path)
            return;
    }
    target->error = -ELOOP;
}

// Negative if the list cannot be read.
static long list_length(uint64_t list)
{
    for (long length = 0;; length++) {
        uint64_t item = 0;
        if (list && !copy_guest(&item, (const uint64_t *)list + length, sizeof item))
            return -EFAULT;
        if (!item)
            return length;
    }
}

static long call_exec(struct thread *thread, const uint64_t arguments[6])
{
    actions_around_exec(thread, true);
    allowance_around_exec(true);
    long result = interruptible_call(SYS_execveat, arguments);
    allowance_around_exec(false);
    actions_around_exec(thread, false);
    return result;
}

// A process with an address space of its own leaves its book for the next program to settle.
static long hand_over_accounts(struct thread *thread)
{
    if (ledger->slots[book_slot].owner == thread->pid && !thread->is_vfork_child)
        return book_slot;
    thread_split_row(thread);
    return -1;
}

long exec_translated(struct thread *thread, struct target *target, int ledger_fd, const char *path,
                     uint64_t argv, uint64_t envp)
{
    long argument_count = list_length(argv), variable_count = list_length(envp), result = -EFAULT;
    if (argument_count >= 0 && variable_count >= 0) {
        char orders[PATH_BYTES + 128];
        format(orders, sizeof orders, LEDGER_VARIABLE "=%s,%d,%d,%d,%s", ledger_path, ledger_fd,
               target->image.fd, (int)hand_over_accounts(thread), path);
        thread->exec_bytes = (argument_count + variable_count + COUNT_OF(target->words) + 4) * sizeof(char *);
        const char **arguments = thread->exec_memory = allocate(thread->exec_bytes), **next = arguments;
        long replaced = target->word_count && argument_count;
        for (int i = target->word_count; i > 0; i--)
            *next++ = target->words[i - 1];
        if (target->word_count)
            *next++ = path;
        copy_guest(next, (const char **)argv + replaced, (argument_count - replaced) * sizeof *next);
        const char **variables = next + argument_count - replaced + 1;
        copy_guest(variables, (const void *)envp, variable_count * sizeof *variables);
        variables[variable_count] = orders;
        SYS(fcntl, target->image.fd, F_SETFD, 0);
        SYS(fcntl, ledger_fd, F_SETFD, 0);
        result = call_exec(
            thread, (uint64_t[6]){AT_FDCWD, (uint64_t)TRANSLATOR, (uint64_t)arguments, (uint64_t)variables});
        release(arguments, thread->exec_bytes);
        thread->exec_memory = NULL;
    }
    SYS(close, target->image.fd);
    SYS(close, ledger_fd);
    return result;
}

// The notice stands only if the exec succeeds.
static long exec_natively(struct thread *thread, const uint64_t arguments[6], const char *path,
                          const char *obstacle)
{
    char text[sizeof ledger->notices->text];
    format(text, sizeof text, "%s %s", path, obstacle);
    struct notice *notice = post_notice(NOTICE_UNTRANSLATED, text);
    ledger->untranslated++;
    long result = call_exec(thread, arguments);
    ledger->untranslated--;
    if (notice)
        notice->level = NOTICE_FREE;
    return result;
}

// A sandbox may refuse what access() allows.
static bool can_read(const char *path)
{
    long fd = SYS(open, path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && !SYS(close, fd);
}

// The next program is given the ledger open, since Lupe may end while it starts.
static const char *process_obstacle(const struct thread *thread, int *ledger_fd)
{
    if (thread->is_traced)
        return "runs under a debugger";
    if (SYS(getuid) != SYS(geteuid) || SYS(getgid) != SYS(getegid))
        return "is started with mixed user or group ids";
    if (!can_read(DECODER_PATH) || SYS(access, TRANSLATOR, X_OK) ||
        (*ledger_fd = ledger_reopen(ledger_path)) < 0)
        return "is out of Lupe's reach (a sandbox, another user, root folder or namespace, or Lupe has "
               "ended)";
    return NULL;
}

long emulate_exec(struct thread *thread, int folder, uint64_t path_address, uint64_t argv, uint64_t envp,
                  int flags)
{
    char given[PATH_BYTES], path[PATH_BYTES];
    struct target target;
    long error = read_guest_path(given, path_address);
    if (error)
        return error;
    const char *file = names_own_entry(path_address, "exe") ? program_path : given;
    bool is_descriptor = !*given && flags & AT_EMPTY_PATH;
    if (folder == AT_FDCWD || *given == '/')
        format(path, sizeof path, "%s", given);
    else
        format(path, sizeof path, is_descriptor ? "/dev/fd/%d" : "/dev/fd/%d/%s", folder, given);
    const uint64_t native[6] = {folder, (uint64_t)file, argv, envp, flags};
    if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) // an invalid call, or one that only checks
        return interruptible_call(SYS_execveat, native);
    find_target(&target, folder, is_descriptor ? path : file, is_descriptor ? 0 : flags);
    if (target.error && !is_descriptor)
        return target.error;
    const char *obstacle = target.error ? "cannot be opened for reading" : target.obstacle;
    int ledger_fd;
    if (!obstacle && !(obstacle = process_obstacle(thread, &ledger_fd)))
        return exec_translated(thread, &target, ledger_fd, path, argv, envp);
    if (!target.obstacle && !target.error)
        SYS(close, target.image.fd);
    return exec_natively(thread, native, target.word_count ? target.words[target.word_count - 1] : path,
                         obstacle);
}
