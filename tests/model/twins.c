// Programs with one fault each, and their mended twins: twins KIND faulty|mended. The fault is in a function
// whose name starts with the kind.
#include <omp.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define TWIN __attribute__((noinline)) static void
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

static inline uint64_t scramble(uint64_t state)
{
    state ^= state << 13, state ^= state >> 7;
    return state ^ state << 17;
}

static char *pages(size_t bytes, int advice)
{
    char *memory = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes + HUGE_PAGE, advice);
    return memory + -(uintptr_t)memory % HUGE_PAGE;
}

__attribute__((noinline)) static void work(long steps)
{
    for (uint64_t state = 1; steps > 0; steps--)
        KEEP(state = scramble(state));
}

TWIN false_sharing(int is_faulty)
{
    static _Alignas(64) volatile long counts[32];
#pragma omp parallel num_threads(2)
    for (long i = 0, own = omp_get_thread_num() * (is_faulty ? 1L : 16L); i < 10000000; i++)
        counts[own]++;
}

TWIN true_sharing(int is_faulty)
{
    static _Alignas(64) _Atomic long counts[32];
#pragma omp parallel num_threads(2)
    for (long i = 0, own = is_faulty ? 0 : omp_get_thread_num() * 16L; i < 10000000; i++)
        counts[own]++;
}

TWIN locking(int is_faulty)
{
    static struct {
        _Alignas(128) pthread_mutex_t mutex;
        long sum;
    } guarded[2] = {{.mutex = PTHREAD_MUTEX_INITIALIZER}, {.mutex = PTHREAD_MUTEX_INITIALIZER}};
#pragma omp parallel num_threads(2)
    for (long i = 0, own = is_faulty ? 0 : omp_get_thread_num(); i < 500000; i++) {
        pthread_mutex_lock(&guarded[own].mutex);
        guarded[own].sum++;
        pthread_mutex_unlock(&guarded[own].mutex);
    }
}

TWIN cache_misses(int is_faulty)
{
    const size_t n = 1500, across = is_faulty ? n : 1, down = is_faulty ? 1 : n;
    volatile long *matrix = memset(pages(n * n * sizeof *matrix, MADV_NOHUGEPAGE), 1, n * n * sizeof *matrix);
    for (size_t i = 0; i < 3 * n; i++)
        for (size_t j = 0; j < n; j++)
            KEEP(matrix[i % n * down + j * across]);
}

// One line of each page, in sets of their own.
TWIN tlb_misses(int is_faulty)
{
    const size_t count = 6000, stride = PAGE + 64;
    char *memory =
        memset(pages(count * stride, is_faulty ? MADV_NOHUGEPAGE : MADV_HUGEPAGE), 1, count * stride);
    for (int pass = 0; pass < 400; pass++)
        for (size_t i = 0; i < count; i++)
            for (int word = 0; word < 8; word++)
                KEEP(((volatile long *)(memory + i * stride))[word]);
}

TWIN branch_mispredictions(int is_faulty)
{
    uint64_t state = 1;
    for (long i = 0; i < 3000000; i++) {
        state = scramble(state);
        if ((is_faulty ? (long)state : i) >> 12 & 1)
            KEEP(i);
    }
}

TWIN not_vectorized(int is_faulty)
{
    static _Alignas(64) double a[1024], b[1024];
    for (int pass = 0; pass < 15000; pass++) {
        if (is_faulty) {
            for (int i = 0; i < 1024; i++)
                ((volatile double *)a)[i] = 2 * b[i] + 1;
        } else {
#pragma omp simd
            for (int i = 0; i < 1024; i++)
                a[i] = 2 * b[i] + 1;
        }
        KEEP(a);
        KEEP(b);
    }
}

TWIN split_accesses(int is_faulty)
{
    static _Alignas(64) char lines[129][64];
    for (int pass = 0; pass < 100000; pass++)
        for (int i = 0; i < 128; i++)
            __asm__ volatile("cmpq $0, (%0)" : : "r"(&lines[i][is_faulty ? 60 : 0]) : "cc");
}

TWIN page_faults(int is_faulty)
{
    const size_t bytes = 1 << 20;
    volatile long *buffer = (long *)pages(bytes, MADV_NOHUGEPAGE);
    for (int pass = 0; pass < 100; pass++) {
        for (size_t i = 0; i < bytes / sizeof *buffer; i++)
            buffer[i] = 1;
        if (is_faulty)
            madvise((void *)buffer, bytes, MADV_DONTNEED);
    }
}

// The mended twin is also a program that mostly waits at OpenMP's barriers.
TWIN imbalance(int is_faulty)
{
#pragma omp parallel num_threads(2)
    for (long round = 0, steps = is_faulty && omp_get_thread_num() == 1 ? 20000 : 100000; round < 100;
         round++) {
        for (uint64_t i = 0, state = 1; i < (uint64_t)steps; i++)
            KEEP(state = scramble(state));
#pragma omp barrier
    }
}

TWIN serial(int is_faulty)
{
    for (uint64_t i = 0, state = 1; is_faulty && i < 12000000; i++)
        KEEP(state = scramble(state));
#pragma omp parallel num_threads(2)
    work(is_faulty ? 2000000 : 8000000);
}

TWIN oversubscription(int is_faulty)
{
#pragma omp parallel num_threads(is_faulty ? 8 : 2)
    for (uint64_t i = 0, state = 1; i < 30000000; i++)
        KEEP(state = scramble(state));
}

TWIN barriers(int rounds)
{
#pragma omp parallel num_threads(2)
    for (int round = 0; round < (rounds ? 200 : 2); round++) {
#pragma omp barrier
    }
}

int main(int count, char **words)
{
#define NAMED(twin) \
    {               \
#twin, twin \
    }
    static const struct {
        const char *name;
        void (*play)(int);
    } twins[] = {NAMED(false_sharing),  NAMED(true_sharing),          NAMED(cache_misses),
                 NAMED(tlb_misses),     NAMED(branch_mispredictions), NAMED(not_vectorized),
                 NAMED(split_accesses), NAMED(page_faults),           NAMED(imbalance),
                 NAMED(serial),         NAMED(oversubscription),      NAMED(barriers),
                 NAMED(locking)};
    for (size_t i = 0; count == 3 && i < sizeof twins / sizeof *twins; i++)
        if (strcmp(words[1], twins[i].name) == 0)
            return twins[i].play(strcmp(words[2], "faulty") == 0), 0;
    fputs("usage: twins KIND faulty|mended\n", stderr);
    return 2;
}
