// Access and branch patterns whose traffic is known: scenes SCENE SIZE PASSES [PARAMETER]. Each scene is a
// function of that name, and the marker region "scene".
#include <immintrin.h>
#include <likwid-marker.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SCENE __attribute__((noinline)) static void
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

static size_t size, parameter;
static double *a, *b, *c;

SCENE triad(void)
{
    for (size_t i = 0; i < size; i++)
        a[i] = b[i] + 3 * c[i];
}

SCENE streaming(void)
{
    for (size_t i = 0; i < size; i += 2)
        _mm_stream_pd(a + i, _mm_load_pd(b + i));
}

SCENE strings(void)
{
    char *to = (char *)a, *from = (char *)b;
    size_t bytes = 8 * size;
    if (parameter) {
        to += bytes - 1, from += bytes - 1;
        __asm__ volatile("std; rep movsb; cld" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    } else {
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    }
}

// Rows of `parameter` elements.
SCENE stencil(void)
{
    size_t width = parameter;
    for (size_t i = width; i < size - width; i++)
        a[i] = 0.25 * (b[i - 1] + b[i + 1] + b[i - width] + b[i + width]);
}

// Matrices of `size` rows, in blocks of `parameter`. The rows are padded so that a block spreads over the
// sets.
SCENE blocked(void)
{
    size_t block = parameter, width = size + block;
    for (size_t top = 0; top < size; top += block)
        for (size_t left = 0; left < size; left += block)
            for (size_t depth = 0; depth < size; depth += block)
                for (size_t i = top; i < top + block; i++)
                    for (size_t k = depth; k < depth + block; k++)
                        for (size_t j = left; j < left + block; j++)
                            c[i * width + j] += a[i * width + k] * b[k * width + j];
}

// `size` loads, `parameter` bytes apart.
SCENE strided(void)
{
    for (size_t i = 0, count = size, stride = parameter; i < count; i++)
        __asm__ volatile("cmpq $0, (%0)" : : "r"((char *)a + i * stride) : "cc");
}

// Neighbouring accesses around the ends of lines. Each trip uses seven of its sixteen lines, and stores to
// four.
SCENE neighbours(void)
{
    for (size_t i = 0; i < size; i++) {
        char *at = (char *)a + 1024 * i;
        __asm__ volatile("cmpq $0, 56(%0); cmpq $0, 64(%0); movq $0, 56(%0)\n" // only the first is stored to
                         "cmpq $0, 192(%0); cmpq $0, 184(%0); movq $0, 184(%0); movq $0, 192(%0)\n"
                         "add $256, %0; cmpq $0, (%0); add $128, %0; cmpq $0, 8(%0)\n" // not neighbours
                         "add $128, %0; xchg %0, %%rsp; push $0; push $0; pop %%rax; xchg %0, %%rsp"
                         : "+r"(at)
                         :
                         : "rax", "cc", "memory");
    }
}

// Loads ten lines of one set and then stores to them, as a step of a Fourier transform does.
SCENE butterflies(void)
{
    for (size_t i = 0, count = size; i < count; i++)
        __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9\n cmpq $0, \\n * 4096(%0)\n.endr\n"
                         ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9\n movq $0, \\n * 4096(%0)\n.endr"
                         :
                         : "r"(a)
                         : "cc", "memory");
}

SCENE huge(void)
{
    madvise(a, size * parameter, MADV_HUGEPAGE);
    strided();
}

// Every lane has a line of its own, and half of the lanes are on.
__attribute__((target("avx2"))) SCENE gather(void)
{
    __m256d mask = _mm256_set_pd(0, -1, 0, -1), sum = _mm256_setzero_pd();
    for (size_t i = 0; i < size; i += 32)
        sum += _mm256_mask_i32gather_pd(sum, a + i + 16, _mm_set_epi32(8, 0, -8, -16), mask, 8);
    KEEP(_mm256_movemask_pd(sum));
}

// The same with wide indices in a high register, and a displacement that is stored divided by 8.
__attribute__((target("avx512f"))) SCENE scatter(void)
{
    register __m512i lanes __asm__("zmm27") = _mm512_set_epi64(56, 48, 40, 32, 24, 16, 8, 0);
    for (size_t i = 0; i < size; i += 64)
        __asm__ volatile("kmovw %k2, %%k3; vscatterqpd %%zmm0, 512(%0,%1,8)%{%%k3%}"
                         :
                         : "r"(a + i - 64), "v"(lanes), "r"(0x55)
                         : "k3", "memory");
}

// Two names for one line, which a wrong displacement or segment would make two lines.
__attribute__((target("avx512f"))) SCENE displaced(void)
{
    for (size_t i = 0; i < size; i += 64)
        __asm__ volatile("vmovupd 256(%0), %%zmm0; cmpq $0, (%1)"
                         :
                         : "r"(a + i), "r"(a + i + 32)
                         : "xmm0", "cc");
}

SCENE segmented(void)
{
    uintptr_t base = (uintptr_t)__builtin_thread_pointer();
    for (size_t i = 0; i < size; i += 8)
        __asm__ volatile("cmpq $0, %%fs:(%0); cmpq $0, (%1)"
                         :
                         : "r"((uintptr_t)(a + i) - base), "r"(a + i)
                         : "cc");
}

static uint64_t next_random(void)
{
    static uint64_t state = 88172645463325252;
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

#define BRANCH_ON(bit) __asm__ volatile("test %0, %0; jz 1f; nop; 1:" : : "r"(bit) : "cc")

// The bits of `parameter`, over and over.
SCENE periodic(void)
{
    for (size_t i = 0; i < size; i++)
        BRANCH_ON(parameter >> i % 32 & 1);
}

SCENE coin(void)
{
    for (size_t i = 0; i < size; i++)
        BRANCH_ON(next_random() >> 40 & 1);
}

static void first(void)
{
    KEEP(1);
}
static void second(void)
{
    KEEP(2);
}

// By turns, or with a parameter at random.
SCENE indirect(void)
{
    static void (*volatile const targets[])(void) = {first, second};
    for (size_t i = 0; i < size; i++)
        targets[(i ^ parameter * (next_random() >> 40)) & 1]();
}

static pthread_barrier_t barrier;

// The threads store strictly by turns, `parameter` bytes apart. What they read first is never written.
__attribute__((noinline)) static void *take_turns(void *which)
{
    for (size_t i = 0; i < 2 * size; i++) {
        volatile char *own = (char *)a + (size_t)which * parameter;
        if (i % 2 == (size_t)which)
            own[0] = own[40];
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

SCENE sharing(void)
{
    pthread_t other;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&other, NULL, take_turns, (void *)1);
    take_turns(NULL);
    pthread_join(other, NULL);
}

static void *load_all(void *from)
{
    for (size_t i = 0; i < size; i += 8)
        KEEP(((volatile double *)from)[i]);
    return NULL;
}

// A second thread reads what the first has just read.
SCENE relay(void)
{
    pthread_t other;
    load_all(a);
    pthread_create(&other, NULL, load_all, a);
    pthread_join(other, NULL);
}

// Each array starts in other sets.
static double *array(size_t index)
{
    const size_t bytes = 1 << 30, huge_page = 2 << 20;
    char *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    return (double *)(memory + -(uintptr_t)memory % huge_page + index * 17 * 64);
}

int main(int count, char **words)
{
#define NAMED(scene)  \
    {                 \
#scene, scene \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {NAMED(triad),     NAMED(streaming),  NAMED(strings),    NAMED(stencil),  NAMED(blocked),
                  NAMED(strided),   NAMED(huge),       NAMED(gather),     NAMED(scatter),  NAMED(displaced),
                  NAMED(segmented), NAMED(periodic),   NAMED(coin),       NAMED(indirect), NAMED(sharing),
                  NAMED(relay),     NAMED(neighbours), NAMED(butterflies)};
    for (size_t i = 0; count > 3 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(words[1], scenes[i].name) != 0)
            continue;
        size = strtoul(words[2], NULL, 0), parameter = count > 4 ? strtoul(words[4], NULL, 0) : 0;
        a = array(0), b = array(1), c = array(2);
        LIKWID_MARKER_INIT;
        LIKWID_MARKER_START("scene");
        for (long passes = strtol(words[3], NULL, 0); passes > 0; passes--)
            scenes[i].play();
        LIKWID_MARKER_STOP("scene");
        LIKWID_MARKER_CLOSE;
        return 0;
    }
    fputs("usage: scenes SCENE SIZE PASSES [PARAMETER]\n", stderr);
    return 2;
}
