// Does known work in threads, processes and code that come and go. The first argument names the way.
#include "runtime/exact/notes_format.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, RETURN = 0xc3 };

static char **arguments;

// One FLOP a pass.
__attribute__((noinline)) void work(long count)
{
    volatile double sum = 0;
    for (long i = 0; i < count; i++)
        sum = sum + 1;
}

static void *work_in_thread(void *count)
{
    work((long)count);
    return NULL;
}

static void threads(void)
{
    pthread_t all[8];
    for (int round = 0; round < 5; round++) {
        for (long i = 0; i < 8; i++)
            pthread_create(&all[i], NULL, work_in_thread, (void *)1000);
        for (int i = 0; i < 8; i++)
            pthread_join(all[i], NULL);
    }
}

static void openmp(void)
{
    static double values[6000];
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 6000; i++)
        ((volatile double *)values)[i] *= 3;
}

// The children end in turn by exit, exec and SIGKILL.
static void processes(void)
{
    work(1000);
    for (long i = 0, count = strtol(arguments[2], NULL, 10); i < count; i++) {
        if (fork()) {
            wait(NULL);
            continue;
        }
        work(1000);
        if (i % 3 == 1)
            execl(arguments[0], arguments[0], "once", (char *)NULL);
        if (i % 3 == 2)
            raise(SIGKILL);
        _exit(0);
    }
}

static void once(void)
{
    work(1000);
}

static void killed(void)
{
    work(1000);
    raise(SIGKILL);
}

// Its thread is still at work when the process ends.
static void abrupt(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work_in_thread, (void *)(1L << 50));
    clockid_t clock;
    pthread_getcpuclockid(thread, &clock);
    clock_nanosleep(clock, 0, &(struct timespec){0, 30000000}, NULL);
}

static void plugins(void)
{
    for (int i = 0; i < 6; i++) {
        void *library = dlopen(arguments[2 + i % 2], RTLD_NOW);
        double (*function)(long) = dlsym(library, i % 2 ? "second_work" : "first_work");
        function(i % 2 ? 700 : 100);
        dlclose(library);
    }
}

// mov $passes, %ecx; 1: OPERATION %xmm0, %xmm0; dec %ecx; jnz 1b; ret
static void run_generated(unsigned char *page, int passes, unsigned char prefix)
{
    const unsigned char code[] = {0xb9, passes, 0,    0,    0,    prefix, 0x0f,
                                  0x58, 0xc0,   0xff, 0xc9, 0x75, 0xf8,   RETURN};
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    memcpy(page, code, sizeof code);
    mprotect(page, PAGE, PROT_READ | PROT_EXEC);
    ((void (*)(void))page)();
}

static void *pages(size_t bytes, int protection)
{
    return mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void generated(void)
{
    const unsigned char scalar_double = 0xf2, scalar_single = 0xf3, packed_double = 0x66;
    unsigned char *code = pages(2 * PAGE, PROT_NONE);
    run_generated(code, 100, scalar_double);
    run_generated(code, 50, scalar_single);
    run_generated(code + PAGE, 30, packed_double);
}

// More code than the translator can hold at once: 4 times 500,000 additions.
static void vast(void)
{
    const size_t count = 500000;
    const unsigned char add[] = {0xf2, 0x0f, 0x58, 0xc0};
    unsigned char *code = pages(count * sizeof add + 1, PROT_READ | PROT_WRITE);
    for (size_t i = 0; i < count; i++)
        memcpy(code + i * sizeof add, add, sizeof add);
    code[count * sizeof add] = RETURN;
    for (int round = 0; round < 4; round++) {
        mprotect(code, count * sizeof add + 1, PROT_READ | PROT_EXEC);
        work(1000);
        ((void (*)(void))code)();
        mprotect(code, count * sizeof add + 1, PROT_NONE);
    }
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

#define BURN(name)                                                       \
    __attribute__((noinline)) void name(double seconds)                  \
    {                                                                    \
        for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) \
            for (volatile int i = 0; i < 500000; i++)                    \
                continue;                                                \
    }
BURN(long_burn)
BURN(short_burn)

// Samples must reach a program that blocks every signal, and must not wake one that sleeps.
static void timed(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    long_burn(0.3);
    if (usleep(100000))
        exit(1);
    short_burn(0.1);
}

static void partly(void)
{
#pragma omp parallel num_threads(2)
    long_burn(0.1);
    short_burn(0.1);
}

static void clocked(void)
{
    struct timespec now;
    for (int i = 0; i < 100; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

// A wild write, as a program with a bug might make: some bytes of its own notes, chosen by a seed.
static void scribble(void)
{
    char line[400];
    unsigned seed = strtol(arguments[2], NULL, 10);
    FILE *maps = fopen("/proc/self/maps", "r");
    struct ledger_sizes sizes = {.slot_bytes = 64 << 20};
    while (fgets(line, sizeof line, maps)) {
        char *rest, *start = (char *)strtoul(line, &rest, 16), *end = (char *)strtoul(rest + 1, NULL, 16);
        if (!strstr(line, "lupe-counts") || (uint64_t)(end - start) != sizes.slot_bytes)
            continue;
        char *first = start + ledger_bank_bytes(&sizes);
        uint64_t used = ((struct notes *)start)->used;
        for (unsigned i = 0; ((struct note *)first)->type == NOTE_MAPPING && i < 1U << seed % 8; i++)
            first[8 + rand_r(&seed) % (used - 8)] ^= (char)(1 << rand_r(&seed) % 8);
    }
    fclose(maps);
}

int main(int count, char **words)
{
#define WAY(name)   \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(threads), WAY(openmp),   WAY(processes), WAY(once), WAY(killed),
                WAY(abrupt),  WAY(plugins),  WAY(generated), WAY(vast), WAY(timed),
                WAY(clocked), WAY(scribble), WAY(partly)};
    arguments = words;
    for (size_t i = 0; count > 1 && i < sizeof ways / sizeof *ways; i++)
        if (!strcmp(words[1], ways[i].name)) {
            ways[i].run();
            return 0;
        }
    return 2;
}
