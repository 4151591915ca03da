#include "syscalls.h"

#include "allowance.h"
#include "exec.h"
#include "guest.h"
#include "linker.h"
#include "regions.h"
#include "signals.h"
#include "slots.h"
#include "spans.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { SHADOW_STACK_ENABLE = 0x5001, SYS_MAP_SHADOW_STACK = 453 };

static long (*vdso_getcpu)(int32_t *cpu, void *node, void *unused);

void syscalls_start(const void *vdso)
{
    vdso_getcpu = vdso ? find_function(vdso, "__vdso_getcpu") : NULL;
}

void forget_unmapped_vdso(void)
{
    if (vdso_getcpu && !code_region((uint64_t)vdso_getcpu))
        vdso_getcpu = NULL;
}

void note_cpu(struct thread *thread)
{
    int32_t *cpu = &bank_of(thread)->label.cpu;
    if (vdso_getcpu)
        vdso_getcpu(cpu, NULL, NULL);
    else
        SYS(getcpu, cpu);
}

static bool is_pinned(void)
{
    uint64_t mask[128];
    int cpus = 0;
    for (long i = SYS(sched_getaffinity, 0, sizeof mask, mask) / 8; i > 0; i--)
        cpus += __builtin_popcountll(mask[i - 1]);
    return cpus == 1;
}

// A thread that moves from one CPU of its own to another has a row for each.
static long set_affinity(struct thread *thread, const uint64_t arguments[6])
{
    bool is_own = !(int)arguments[0] || (int)arguments[0] == bank_of(thread)->label.tid;
    if (is_own && is_pinned())
        thread_split_row(thread);
    long result = interruptible_call(SYS_sched_setaffinity, arguments);
    lock();
    note_cpu(thread);
    unlock();
    return result;
}

static long read_own_link(uint64_t buffer, int size)
{
    size_t length = smaller(strlen(program_path), size);
    if (size <= 0)
        return -EINVAL;
    return copy_guest((void *)buffer, program_path, length) ? (long)length : -EFAULT;
}

static long call_with_path(long number, uint64_t arguments[6], int index, bool follows_links)
{
    if (follows_links && names_own_entry(arguments[index], "exe"))
        arguments[index] = (uint64_t)program_path;
    return interruptible_call(number, arguments);
}

// The descriptor of /proc/self/mem, which writes even to read-only code.
static _Atomic int memory_file = -1;

static long open_file(long number, uint64_t arguments[6], int index)
{
    uint64_t flags = arguments[index + 1];
    long fd = call_with_path(number, arguments, index, !(flags & O_NOFOLLOW));
    if (fd >= 0 && flags & O_ACCMODE && names_own_entry(arguments[index], "mem"))
        memory_file = (int)fd;
    return fd;
}

// Should the descriptor be another file's by now, code is only translated again.
static long write_file(long number, const uint64_t arguments[6])
{
    long written = interruptible_call(number, arguments);
    if (written <= 0 || (int)arguments[0] != memory_file)
        return written;
    bool has_offset = number == SYS_pwrite64 || number == SYS_pwritev;
    uint64_t start = has_offset ? arguments[3] : (uint64_t)(SYS(lseek, memory_file, 0, SEEK_CUR) - written);
    lock();
    regions_discard(start, start + written);
    unlock();
    return written;
}

// A handler that interrupts one of these calls starts from the call's own mask.
static long wait_with_mask(struct thread *thread, long number, const uint64_t arguments[6], int index,
                           bool is_indirect)
{
    uint64_t address = arguments[index];
    long result = interruptible_call(number, arguments);
    if (result != -EINTR || !thread->context.pending)
        return result;
    if (address && is_indirect && !copy_guest(&address, (const void *)address, sizeof address))
        return result;
    struct held_signal *held = &thread->held;
    held->was_waiting = address && copy_guest(&held->waiting_mask, (const void *)address, sizeof(uint64_t));
    return result;
}

static long finish(struct thread *thread, long number, long status)
{
    uint64_t mask;
    if (!block_signals(thread, &mask))
        return NOT_STARTED;
    if (number == SYS_exit)
        end_thread(thread, status);
    end_process(thread);
    return SYS(exit_group, status);
}

static long read_totals(struct thread *thread, uint64_t buffer)
{
    uint64_t totals[KIND_COUNT] = {0};
    lock();
    read_all_threads(thread, totals);
    unlock();
    return copy_guest((void *)buffer, totals, sizeof totals) ? KIND_COUNT : -EFAULT;
}

static long control_architecture(uint64_t arguments[6])
{
    switch ((int)arguments[0]) {
    case ARCH_SET_GS:
        if (arguments[1])
            refuse("the program uses the gs segment, which the translator needs for itself");
        return 0;
    case ARCH_GET_GS:
        return copy_guest((void *)arguments[1], &(uint64_t){0}, sizeof(uint64_t)) ? 0 : -EFAULT;
    case ARCH_SET_CPUID:
        return -ENODEV;
    case SHADOW_STACK_ENABLE:
        return -EOPNOTSUPP;
    default:
        return interruptible_call(SYS_arch_prctl, arguments);
    }
}

static long control_limit(const struct thread *thread, long number, const uint64_t arguments[6])
{
    int pid = number == SYS_prlimit64 ? (int)arguments[0] : 0;
    const uint64_t *rest = arguments + (number == SYS_prlimit64);
    if ((int)rest[0] != RLIMIT_AS || (pid && pid != thread->pid) || thread->is_vfork_child)
        return interruptible_call(number, arguments);
    if (number == SYS_getrlimit)
        return emulate_address_limit(0, rest[1]);
    return emulate_address_limit(rest[1], number == SYS_prlimit64 ? rest[2] : 0);
}

static long read_from(long number, uint64_t arguments[6])
{
    long result = interruptible_call(number, arguments);
    struct stat file = {0};
    if (result > 0 && ledger->orders.input_inode && !ledger->took_input && !SYS(fstat, arguments[0], &file) &&
        file.st_ino == ledger->orders.input_inode && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)))
        ledger->took_input = true;
    return result;
}

// NOLINTNEXTLINE(readability-function-size): one case for each call
static long perform(struct thread *thread, long number, uint64_t arguments[6])
{
    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_mremap:
    case SYS_madvise:
    case SYS_shmat:
    case SYS_shmdt:
        return emulate_memory_call(number, arguments);
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        return emulate_clone(thread, number, arguments);
    case SYS_execve:
        return emulate_exec(thread, AT_FDCWD, arguments[0], arguments[1], arguments[2], 0);
    case SYS_execveat:
        return emulate_exec(thread, (int)arguments[0], arguments[1], arguments[2], arguments[3],
                            (int)arguments[4]);
    case SYS_exit:
    case SYS_exit_group:
        return finish(thread, number, (long)arguments[0]);
    case SYS_rt_sigaction:
        return emulate_sigaction(thread, arguments);
    case SYS_sigaltstack:
        return emulate_sigaltstack(thread, arguments);
    case SYS_rt_sigprocmask:
        return emulate_sigprocmask(thread, arguments);
    case SYS_rt_sigsuspend:
        return wait_with_mask(thread, number, arguments, 0, false);
    case SYS_ppoll:
        return wait_with_mask(thread, number, arguments, 3, false);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return wait_with_mask(thread, number, arguments, 4, false);
    case SYS_pselect6:
    case SYS_io_pgetevents:
        return wait_with_mask(thread, number, arguments, 5, true);
    case SYS_readlink:
    case SYS_readlinkat: {
        const uint64_t *rest = arguments + (number == SYS_readlinkat);
        if (names_own_entry(rest[0], "exe"))
            return read_own_link(rest[1], (int)rest[2]);
        break;
    }
    case SYS_open:
    case SYS_openat:
        return open_file(number, arguments, number == SYS_openat);
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_splice:
    case SYS_recvfrom:
    case SYS_recvmsg:
        return read_from(number, arguments);
    case SYS_write:
    case SYS_pwrite64:
    case SYS_writev:
    case SYS_pwritev:
        return write_file(number, arguments);
    case SYS_stat:
        return call_with_path(number, arguments, 0, true);
    case SYS_newfstatat:
    case SYS_statx:
        return call_with_path(number, arguments, 1,
                              !(arguments[number == SYS_statx ? 2 : 3] & AT_SYMLINK_NOFOLLOW));
    case SYS_sched_setaffinity:
        return set_affinity(thread, arguments);
    case SYS_getrlimit:
    case SYS_setrlimit:
    case SYS_prlimit64:
        return control_limit(thread, number, arguments);
    case SYS_arch_prctl:
        return control_architecture(arguments);
    case SYS_rseq: // a copied critical section would not be restarted; glibc does without
    case SYS_MAP_SHADOW_STACK:
        return -ENOSYS;
    case SYS_prctl:
        if ((int)arguments[0] == PR_SET_SYSCALL_USER_DISPATCH)
            return -EINVAL;
        break;
    case SYS_mlockall: // or it would fill the translator's sparse mappings
        if (arguments[0] & (MCL_CURRENT | MCL_FUTURE))
            arguments[0] |= MCL_ONFAULT;
        break;
    case SYS_unshare:
    case SYS_setns:
        ledger->foreign_pids |= number == SYS_setns || arguments[0] & CLONE_NEWPID;
        break;
    case SYS_ptrace:
        thread->is_traced |= arguments[0] == PTRACE_TRACEME;
        break;
    case LEDGER_TOTALS_CALL:
        return keeps_running_totals ? (long)&thread->totals : -ENOSYS;
    case LEDGER_UNCOUNTED_CALL:
        return leave_uncounted(arguments[0], arguments[1]);
    case LEDGER_READ_CALL:
        return read_totals(thread, arguments[0]);
    default:
        break;
    }
    return interruptible_call(number, arguments);
}

bool make_system_call(struct thread *thread)
{
    uint64_t *registers = thread->context.registers;
    uint64_t arguments[6] = {registers[RDI], registers[RSI], registers[RDX],
                             registers[R10], registers[R8],  registers[R9]};
    long number = (int)registers[RAX];
    if (thread->context.pending)
        return false;
    registers[RCX] = thread->pc;
    registers[R11] = thread->context.flags;
    if (number == SYS_rt_sigreturn)
        return emulate_sigreturn(thread);
    long result = perform(thread, number, arguments);
    if (result != NOT_STARTED)
        registers[RAX] = result;
    return result != NOT_STARTED;
}
