// Threads, processes, and the ways in which they start and end.
#include "scene.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

SCENE(work)
{
    work(number_argument(2));
}

SCENE(threads)
{
    pthread_t threads[6];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i] = start_thread(working_thread, 1000000 * (long)(i + 1));
        if (i % 2)
            pthread_join(threads[i - 1], NULL);
    }
    work(7);
    for (size_t i = 1; i < COUNT_OF(threads); i += 2)
        pthread_join(threads[i], NULL);
}

static _Atomic long turn;

static void *take_turns(void *parity)
{
    for (long mine = (long)parity; mine < 40; mine += 2) {
        while (turn != mine)
            __builtin_ia32_pause();
        work(1);
        turn++;
    }
    return NULL;
}

// Neither thread makes a system call, so neither may wait for the other to leave the translator.
SCENE(spinning)
{
    pthread_t other = start_thread(take_turns, 1);
    take_turns(NULL);
    pthread_join(other, NULL);
}

static void *work_and_wait(void *flops)
{
    work((long)flops);
    turn++;
    while ((long)flops % 2)
        __asm__ volatile("");
    pause();
    return NULL;
}

// Ends while one thread runs and one is blocked.
SCENE(end)
{
    start_thread(work_and_wait, 2001);
    start_thread(work_and_wait, 2002);
    while (turn < 2)
        sched_yield();
    work(1000);
    if (!strcmp(arguments[2], "_exit"))
        _exit(3);
    if (!strcmp(arguments[2], "exec"))
        execl(arguments[0], arguments[0], "work", "50", NULL);
    if (!strcmp(arguments[2], "crash"))
        __asm__ volatile("movl $0, 0; addsd %%xmm0, %%xmm0" ::: "xmm0");
    raise((int)number_argument(2));
}

static void *outlive(void *first)
{
    pthread_join((pthread_t)first, NULL);
    work(30);
    if (arguments[2])
        execl(arguments[0], arguments[0], "work", arguments[2], NULL);
    return NULL;
}

SCENE(first_thread_ends_first)
{
    start_thread(outlive, (long)pthread_self());
    work(20);
    pthread_exit(NULL);
}

SCENE(fork)
{
    work(1000);
    pid_t child = fork();
    work(child ? 1 : 200);
    if (!child) {
        pid_t grandchild = fork();
        work(30);
        _exit(grandchild ? status_of(grandchild) : 5);
    }
    CHECK(status_of(child) == 5);
}

static void *call_new_code(void *unused)
{
    uint8_t *code = map_memory(PAGE, PROT_READ | PROT_WRITE);
    *code = 0xc3;
    while (!turn) {
        mprotect(code, PAGE, PROT_READ | PROT_EXEC);
        ((void (*)(void))code)();
        mprotect(code, PAGE, PROT_READ | PROT_WRITE);
    }
    return unused;
}

// The other thread is in the translator most of the time.
SCENE(fork_beside_a_thread)
{
    pthread_t other = start_thread(call_new_code, 0);
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (!child) {
            pthread_join(start_thread(working_thread, 10), NULL);
            exit(0);
        }
        CHECK(status_of(child) == 0);
    }
    turn = 1;
    pthread_join(other, NULL);
}

static void *keep_calling(void *unused)
{
    for (;;)
        getppid();
    return unused;
}

// Each child ends while its threads are starting, or are in a system call.
SCENE(hasty_exits)
{
    for (int i = 0; i < 300; i++) {
        pid_t child = fork();
        if (!child) {
            for (int thread = 0; thread < 3; thread++)
                start_thread(keep_calling, 0);
            work(100);
            _exit(0);
        }
        int status = 0;
        CHECK(i < 3 || (wait(&status) > 0 && !status));
    }
    for (int status; wait(&status) > 0;)
        CHECK(!status);
}

static int share_memory(void *flops)
{
    work((long)flops);
    turn = 1;
    if (arguments[2])
        execl(arguments[0], arguments[0], "work", arguments[2], NULL);
    return 4;
}

static void clone_and_wait(int flags)
{
    static _Alignas(16) char stack[1 << 16];
    work(100);
    pid_t child = clone(share_memory, stack + sizeof stack, flags | SIGCHLD, (void *)20);
    CHECK(status_of(child) == (arguments[2] ? 0 : 4) && turn);
    work(1);
}

SCENE(vfork)
{
    clone_and_wait(CLONE_VM | CLONE_VFORK);
}

SCENE(clone_vm)
{
    clone_and_wait(CLONE_VM);
}

SCENE(spawn)
{
    pid_t child = 0;
    char *argv[] = {arguments[0], "work", "300", NULL};
    CHECK(posix_spawn(&child, "/nonexistent", NULL, NULL, argv, NULL) == ENOENT);
    CHECK(!posix_spawn(&child, argv[0], NULL, NULL, argv, NULL) && status_of(child) == 0);
    work(9);
}

// Prints the error if it fails.
SCENE(exec)
{
    work(11);
    execv(arguments[2], arguments + 2);
    printf("%s\n", strerror(errno));
    work(2);
}

SCENE(exec_descriptor)
{
    work(11);
    fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), (char *[]){"name", "work", "5", NULL}, environ);
}

// More than are searched for at once, so that later processes take over what the killed ones leave.
SCENE(killed_children)
{
    for (int i = 0; i < 200; i++) {
        pid_t child = fork();
        if (!child) {
            work(1000);
            raise(SIGKILL);
        }
        CHECK(status_of(child) == 128 + SIGKILL);
    }
}

// What a killed thread had counted and not yet done is bounded; the scene reports what it did.
SCENE(killed_while_running)
{
    volatile long *done = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child)
        __asm__ volatile("1: addsd %%xmm0, %%xmm0; incq %0; jmp 1b" : "+m"(*done) : : "xmm0");
    while (*done < 1000000)
        sched_yield();
    kill(child, SIGKILL);
    CHECK(status_of(child) == 128 + SIGKILL);
    report(*done);
}

static int start_traced(void *unused)
{
    (void)unused;
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    return 0;
}

// As a debugger does. Its other children are not traced.
SCENE(debugger)
{
    static _Alignas(16) char stack[1 << 16];
    CHECK(status_of(clone(start_traced, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL)) == 0);
    scene_spawn();
}

static void print_file(const char *path)
{
    char text[PAGE];
    int fd = open(path, O_RDONLY);
    fwrite(text, 1, read(fd, text, sizeof text), stdout);
    close(fd);
}

// What a program can ask about itself.
SCENE(identity)
{
    char text[PAGE] = "";
    printf("%s %s\n", realpath("/proc/self/exe", text), (const char *)getauxval(AT_EXECFN));
    print_file("/proc/self/cmdline");
    print_file("/proc/self/comm");
    print_file("/proc/self/exe");
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    for (int fd = 0; fd < 64; fd++)
        putchar(fcntl(fd, F_GETFD) < 0 ? '-' : '+');
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        printf(" %d%d", (int)(long)action.sa_handler, is_blocked(signal));
    }
    char *heap = sbrk(1 << 24);
    heap[(1 << 24) - 1] = 1;
    CHECK(sbrk(0) == heap + (1 << 24));
}

SCENE(inherited_signals)
{
    const int signals[] = {SIGSEGV, SIGTRAP, SIGTERM, SIGCHLD};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        signal(signals[i], SIG_IGN);
        set_blocked(SIG_BLOCK, signals[i]);
    }
    execl(arguments[0], "other name", "identity", NULL);
}

// The translator needs memory meanwhile, for a thread.
SCENE(refills_a_hole)
{
    static _Alignas(PAGE) char stack[1 << 18];
    const size_t bytes = 1 << 30;
    pthread_t thread;
    pthread_attr_t own_stack;
    pthread_attr_init(&own_stack);
    pthread_attr_setstack(&own_stack, stack, sizeof stack);
    uint8_t *hole = map_memory(bytes, PROT_NONE);
    munmap(hole, bytes);
    CHECK(!pthread_create(&thread, &own_stack, working_thread, (void *)1) && !pthread_join(thread, NULL));
    CHECK(mmap(hole, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == hole);
}

SCENE(unmaps_vdso)
{
    char line[PAGE], *end = line;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && !strstr(line, "[vdso]"))
        continue;
    uintptr_t start = strtoul(line, &end, 16);
    if (strstr(line, "[vdso]"))
        munmap((void *)start, strtoul(end + 1, NULL, 16) - start);
    work(3);
}

// It may then open files for reading only.
SCENE(sandbox)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_open, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_ACCMODE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}));
    scene_spawn();
}

SCENE(closes_everything)
{
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    CHECK(!chdir("/") && !clearenv());
    pthread_join(start_thread(working_thread, 40), NULL);
    scene_spawn();
}

#ifndef IS_STATIC
// The libraries take each other's addresses.
SCENE(libraries)
{
    for (int i = 0; i < 40; i++) {
        void *library = dlopen(arguments[2 + i % 2], RTLD_NOW);
        CHECK(library);
        int (*compute)(void) = (int (*)(void))dlsym(library, "compute");
        for (int call = 0; call < 1000; call++)
            CHECK(compute() == 1 + i % 2);
        dlclose(library);
    }
}
#endif
