// Signals that an instruction causes.
#include "scene.h"

#include <execinfo.h>
#include <fcntl.h>
#include <setjmp.h>
#include <sys/stat.h>

static struct {
    int signal, code;
    char *address, *instruction;
    greg_t trap;
} seen;
static char *resume;

HANDLER(note_and_skip)
{
    seen.signal = signal;
    seen.code = info->si_code;
    seen.address = info->si_addr;
    seen.instruction = (char *)REGISTERS[REG_RIP];
    seen.trap = REGISTERS[REG_TRAPNO];
    REGISTERS[REG_RIP] = (greg_t)resume;
}

// Runs the code between two FLOPs that count and one that does not, and gives its address.
#define FAULT_IN(code, operand)                                                                    \
    __extension__({                                                                                \
        char *place_;                                                                              \
        long operand_ = (long)(operand);                                                           \
        __asm__ volatile("lea 2f(%%rip), %0; mov %0, %1; lea 1f(%%rip), %0; addsd %%xmm0, %%xmm0;" \
                         "1: " code "; addsd %%xmm0, %%xmm0; 2: addsd %%xmm0, %%xmm0"              \
                         : "=&b"(place_), "=m"(resume), "+c"(operand_)                             \
                         :                                                                         \
                         : "rax", "rdx", "xmm0", "memory");                                        \
        place_;                                                                                    \
    })

static void expect(int signal, int code, const char *instruction, const char *address)
{
    CHECK(seen.signal == signal && seen.code == code);
    CHECK(seen.instruction == instruction && seen.address == address);
    printf("%d\n", (int)seen.trap);
    seen.signal = 0;
}

// Twelve faults a round.
SCENE(kinds)
{
    char *forbidden = (char *)map_memory(PAGE, PROT_NONE), *data = (char *)map_memory(PAGE, PROT_READ), *at;
    char *beyond = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    for (int signal = SIGILL; signal <= SIGSEGV; signal++)
        if (signal != SIGKILL)
            handle(signal, note_and_skip, 0);
    for (int round = 0; round < 300; round++) {
        expect(SIGSEGV, SEGV_MAPERR, FAULT_IN("addsd (%%rcx), %%xmm0", 8), (char *)8);
        expect(SIGSEGV, SEGV_ACCERR, FAULT_IN("incl 4(%%rcx)", forbidden), forbidden + 4);
        expect(SIGSEGV, SEGV_ACCERR, FAULT_IN("call *(%%rcx)", forbidden), forbidden);
        expect(SIGBUS, BUS_ADRERR, FAULT_IN("mov (%%rcx), %%eax", beyond), beyond);
        expect(SIGSEGV, SI_KERNEL, FAULT_IN("hlt", 0), NULL);
        expect(SIGSEGV, SI_KERNEL, FAULT_IN(".fill 16, 1, 0xf2; nop", 0), NULL);
        at = FAULT_IN("div %%ecx", 0);
        expect(SIGFPE, FPE_INTDIV, at, at);
        at = FAULT_IN("ud2", 0);
        expect(SIGILL, ILL_ILLOPN, at, at);
        at = FAULT_IN(".byte 6", 0);
        expect(SIGILL, ILL_ILLOPN, at, at);
        expect(SIGTRAP, SI_KERNEL, FAULT_IN("int3", 0) + 1, NULL);
        FAULT_IN("jmp *%%rcx", 0);
        expect(SIGSEGV, SEGV_MAPERR, NULL, NULL);
        FAULT_IN("jmp *%%rcx", data);
        expect(SIGSEGV, SEGV_ACCERR, data, data);
    }
}

HANDLER(open_page)
{
    CHECK(!mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE));
}

// As a garbage collector's barrier does. Each instruction counts once, when it completes.
SCENE(retried)
{
    const size_t pages = 500;
    uint8_t *memory = map_memory(pages * PAGE, PROT_NONE);
    handle(SIGSEGV, open_page, 0);
    for (size_t i = 0; i < pages; i++)
        __asm__ volatile("addpd %0, %%xmm0; addsd %%xmm0, %%xmm0" : : "m"(memory[i * PAGE]) : "xmm0");
}

static sigjmp_buf escape;

HANDLER(jump_out)
{
    siglongjmp(escape, 1);
}

SCENE(stack_overflow)
{
    static char alternate[1 << 16];
    CHECK(!sigaltstack(&(stack_t){alternate, 0, sizeof alternate}, NULL));
    handle(SIGSEGV, jump_out, SA_ONSTACK);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("1: sub $1000, %rsp; call 1b");
    work(5);
}

static void *caller;

HANDLER(look_back)
{
    void *frames[8];
    int count = backtrace(frames, COUNT_OF(frames));
    CHECK(count > 3 && frames[2] == (void *)REGISTERS[REG_RIP] && frames[3] == caller);
    siglongjmp(escape, 1);
}

__attribute__((noinline)) static void stumble(void)
{
    caller = __builtin_return_address(0);
    __asm__ volatile("movl $0, 0" ::: "memory");
}

SCENE(backtrace)
{
    handle(SIGSEGV, look_back, 0);
    if (!sigsetjmp(escape, 1))
        stumble();
}

static void call_with_bad_addresses(void)
{
    char *bad = (char *)map_memory(PAGE, PROT_NONE);
    struct stat status;
    CHECK(syscall(SYS_openat, AT_FDCWD, bad, O_RDONLY) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_stat, bad, &status) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_readlink, "/proc/self/exe", bad, 9) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_execve, bad, NULL, NULL) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_execve, arguments[0], bad, NULL) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, bad, NULL, 8) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, bad, NULL, 8) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, bad, 8) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_sigaltstack, bad, NULL) == -1 && errno == EFAULT);
}

// The translator reads these arguments itself.
SCENE(bad_addresses)
{
    call_with_bad_addresses();
    signal(SIGSEGV, SIG_IGN);
    call_with_bad_addresses();
    set_blocked(SIG_BLOCK, SIGSEGV);
    call_with_bad_addresses();
}

static void crash(void)
{
    work(100);
    __asm__ volatile("addsd %%xmm0, %%xmm0; movl $0, 0; addsd %%xmm0, %%xmm0; ud2" ::: "xmm0");
}

SCENE(crash_while_ignored)
{
    signal(SIGSEGV, SIG_IGN);
    crash();
}

SCENE(crash_while_blocked)
{
    handle(SIGSEGV, jump_out, 0);
    set_blocked(SIG_BLOCK, SIGSEGV);
    crash();
}

HANDLER(crash_again)
{
    crash();
}

SCENE(crash_in_handler)
{
    handle(SIGSEGV, crash_again, 0);
    crash();
}

HANDLER(send_again)
{
    work(1);
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info);
}

// As crash reporters do, so that the core file describes the first fault.
SCENE(crash_sent_again)
{
    handle(SIGSEGV, send_again, SA_RESETHAND | SA_NODEFER);
    crash();
}

SCENE(crash_without_stack)
{
    handle(SIGSEGV, crash_again, 0);
    work(100);
    __asm__ volatile("addsd %%xmm0, %%xmm0; xor %%esp, %%esp; push %%rax; addsd %%xmm0, %%xmm0" ::: "xmm0");
}
