// What the translator has in place of libc, whose thread pointer and heap belong to the program.
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20, PATH_BYTES = 4096 };

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// A system call: its result, or a negative errno.
#define SYS(...) SYS_PADDED(SYS_##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(number, a, b, c, d, e, f, ...) \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline int32_t own_pid(void)
{
    return (int32_t)SYS(getpid);
}

static inline int32_t own_tid(void)
{
    return (int32_t)SYS(gettid);
}

static inline bool failed(long result)
{
    return (unsigned long)result > -4096UL;
}

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
    return value & -unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) & -unit;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline bool fits_32_bits(int64_t value)
{
    return value == (int32_t)value;
}

struct cpuid {
    uint32_t eax, ebx, ecx, edx;
};

struct cpuid cpuid(uint32_t leaf, uint32_t subleaf);
uint64_t now_ns(void);

// Zeroed private memory. Stops the run when there is none.
void *allocate(size_t bytes);
void release(void *memory, size_t bytes);

// One system call in place of a page fault for each page.
void prefault(void *memory, size_t bytes);

// Memory that grows in place, so that other threads may read it without the lock.
struct arena {
    uint8_t *base;
    size_t capacity, usable;
    int protection;
};

void arena_reserve(struct arena *arena, size_t capacity);
void arena_grow(struct arena *arena, size_t bytes);
void arena_clear(struct arena *arena);

static inline void arena_need(struct arena *arena, size_t bytes)
{
    if (bytes > arena->usable)
        arena_grow(arena, bytes);
}

// The one lock, held to translate and to change anything that threads share. Never held while running.
void lock(void);
void unlock(void);

// Knows %s, %d (int) and %x (uint64_t). Cuts what does not fit.
void format(char *buffer, size_t size, const char *pattern, ...);
bool starts_with(const char *text, const char *prefix);
bool same_bytes(const void *a, const void *b, size_t bytes);
bool same_text(const char *a, const char *b);

// Reads a decimal number and moves *text past it.
long parse_number(const char **text);

// Ends the process; the host then reports the message instead of any count.
#define REFUSE(...)                                     \
    do {                                                \
        char message_[320];                             \
        format(message_, sizeof message_, __VA_ARGS__); \
        refuse(message_);                               \
    } while (0)
_Noreturn void refuse(const char *message);
