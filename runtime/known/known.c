// Kernels whose work is known, for `lupe doctor --validate`. A round is one instruction eight times, a
// decrement and a branch. `lupe-known KERNEL ROUNDS` runs one, and ends with 77 if this CPU cannot.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { UNSUPPORTED = 77, MISUSED = 2 };

// The operands are zeros, which take no slow path.
#if defined(__x86_64__)
#define LOOP(instruction)                                                                        \
    __asm__ volatile("pxor %%xmm0, %%xmm0\n pxor %%xmm1, %%xmm1\n 1: .rept 8\n" instruction "\n" \
                     ".endr\n dec %0\n jnz 1b"                                                   \
                     : "+r"(rounds)                                                              \
                     : "r"(line)                                                                 \
                     : "rax", "xmm0", "xmm1", "cc", "memory")
#define KERNELS(X)                                                                         \
    X(integer, true, "add %0, %%rax")                                                      \
    X(load, true, "mov (%1), %%rax")                                                       \
    X(store, true, "mov %0, (%1)")                                                         \
    X(dp_scalar, true, "addsd %%xmm1, %%xmm0")                                             \
    X(sp_scalar, true, "addss %%xmm1, %%xmm0")                                             \
    X(dp_128, true, "mulpd %%xmm1, %%xmm0")                                                \
    X(sp_128, true, "mulps %%xmm1, %%xmm0")                                                \
    X(dp_256_fma, __builtin_cpu_supports("fma"), "vfmadd231pd %%ymm1, %%ymm1, %%ymm0")     \
    X(sp_256_fma, __builtin_cpu_supports("fma"), "vfmadd231ps %%ymm1, %%ymm1, %%ymm0")     \
    X(dp_512_fma, __builtin_cpu_supports("avx512f"), "vfmadd231pd %%zmm1, %%zmm1, %%zmm0") \
    X(sp_512_fma, __builtin_cpu_supports("avx512f"), "vfmadd231ps %%zmm1, %%zmm1, %%zmm0")
#elif defined(__aarch64__)
#define LOOP(instruction)                                                            \
    __asm__ volatile("movi v0.2d, 0\n movi v1.2d, 0\n 1: .rept 8\n" instruction "\n" \
                     ".endr\n subs %0, %0, 1\n b.ne 1b"                              \
                     : "+r"(rounds)                                                  \
                     : "r"(line)                                                     \
                     : "x9", "v0", "v1", "cc", "memory")
#define KERNELS(X)                              \
    X(integer, true, "add x9, x9, %0")          \
    X(load, true, "ldr x9, [%1]")               \
    X(store, true, "str %0, [%1]")              \
    X(dp_scalar, true, "fadd d0, d0, d1")       \
    X(sp_scalar, true, "fadd s0, s0, s1")       \
    X(dp_128, true, "fmul v0.2d, v0.2d, v1.2d") \
    X(sp_128, true, "fmul v0.4s, v0.4s, v1.4s")
#else
#define KERNELS(X)
#endif

#define RUN_IF_NAMED(name, supported, instruction)     \
    if (strcmp(words[1], #name) == 0 && (supported)) { \
        LOOP(instruction);                             \
        return 0;                                      \
    }

int main(int count, char **words)
{
    static _Alignas(64) long line[8];
    long rounds = count == 3 ? strtol(words[2], NULL, 10) : 0;
    if (rounds < 1)
        return MISUSED;
    KERNELS(RUN_IF_NAMED)
    return UNSUPPORTED;
}
