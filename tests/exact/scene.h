// A test program is a list of scenes, of which its first argument names one. A scene checks what it sees,
// passes natively too, and does no floating-point arithmetic but that of work().
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// Defines a scene.
#define SCENE(name)                                                                                    \
    static void scene_##name(void);                                                                    \
    __attribute__((used, section("scenes"))) static struct scene entry_##name = {#name, scene_##name}; \
    static void scene_##name(void)

#define HANDLER(name)                                                                             \
    static void name(__attribute__((unused)) int signal, __attribute__((unused)) siginfo_t *info, \
                     __attribute__((unused)) void *context)
#define REGISTERS (((ucontext_t *)context)->uc_mcontext.gregs)

enum { PAGE = 4096 };

struct scene {
    const char *name;
    void (*play)(void);
};

extern struct scene __start_scenes[], __stop_scenes[];

static char **arguments;

static inline void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s does not hold (errno %d)\n", line, text, errno);
    _exit(99);
}

// Exactly this many double-precision operations, at least one.
static inline void work(long flops)
{
    __asm__ volatile("xorpd %%xmm0, %%xmm0; 1: addsd %%xmm0, %%xmm0; dec %0; jnz 1b"
                     : "+r"(flops)
                     :
                     : "xmm0");
}

// For a scene whose amount of work is not fixed.
static inline void report(long flops)
{
    fprintf(stderr, "flops %ld\n", flops);
}

static inline long number_argument(int index)
{
    return strtol(arguments[index], NULL, 10);
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    CHECK(!sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
                     NULL));
}

static inline void set_blocked(int how, int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(!pthread_sigmask(how, &set, NULL));
}

static inline bool is_blocked(int signal)
{
    sigset_t set;
    pthread_sigmask(SIG_BLOCK, NULL, &set);
    return sigismember(&set, signal);
}

static inline void tick_every(long microseconds)
{
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL));
}

static inline pthread_t start_thread(void *(*function)(void *), long argument)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, function, (void *)argument));
    return thread;
}

static inline void *working_thread(void *flops)
{
    work((long)flops);
    return NULL;
}

// As a shell gives it.
static inline int status_of(pid_t child)
{
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline uint8_t *map_memory(size_t bytes, int protection)
{
    uint8_t *memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

int main(int argc, char **argv)
{
    arguments = argv;
    for (struct scene *scene = __start_scenes; argc > 1 && scene < __stop_scenes; scene++)
        if (!strcmp(scene->name, argv[1])) {
            scene->play();
            return 0;
        }
    fputs("no such scene\n", stderr);
    return 98;
}
