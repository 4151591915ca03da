#include "system.h"

#include "allowance.h"

#include <linux/futex.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <time.h>

void *memcpy(void *to, const void *from, size_t bytes)
{
    void *cursor = to;
    __asm__ volatile("rep movsb" : "+D"(cursor), "+S"(from), "+c"(bytes) : : "memory");
    return to;
}

void *memmove(void *to, const void *from, size_t bytes)
{
    if ((uintptr_t)to - (uintptr_t)from >= bytes)
        return memcpy(to, from, bytes);
    for (; bytes >= 8; bytes -= 8) {
        uint64_t word;
        __builtin_memcpy(&word, (const char *)from + bytes - 8, 8);
        __builtin_memcpy((char *)to + bytes - 8, &word, 8);
        __asm__ volatile("" ::: "memory"); // or the compiler turns this loop into a call of memmove
    }
    while (bytes--)
        ((volatile char *)to)[bytes] = ((const char *)from)[bytes];
    return to;
}

void *memset(void *to, int value, size_t bytes)
{
    void *cursor = to;
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(bytes) : "a"(value) : "memory");
    return to;
}

size_t strlen(const char *text)
{
    const volatile char *end = text;
    while (*end)
        end++;
    return end - text;
}

struct cpuid cpuid(uint32_t leaf, uint32_t subleaf)
{
    struct cpuid out;
    __asm__ volatile("cpuid"
                     : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx)
                     : "a"(leaf), "c"(subleaf));
    return out;
}

uint64_t now_ns(void)
{
    struct timespec time = {0};
    SYS(clock_gettime, CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static _Noreturn void out_of_memory(void)
{
    refuse("the translator ran out of memory or address space (see ulimit -v)");
}

// Far below the kernel's own choice, which would be a hole that the program has made and may fill again.
// A page stays free between two places, so that an overrun faults.
static uint64_t place_for(size_t bytes)
{
    const uint64_t zone_bytes = 1ULL << 36;
    static _Atomic uint64_t used;
    uint64_t offset = atomic_fetch_add(&used, round_up(bytes, PAGE_BYTES) + PAGE_BYTES) % zone_bytes;
    return round_down((uint64_t)&used, HUGE_PAGE_BYTES) - 2 * zone_bytes + offset;
}

static void *map_private(size_t bytes, int protection)
{
    allowance_change((int64_t)bytes);
    long address =
        SYS(mmap, place_for(bytes), bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (failed(address))
        out_of_memory();
    return (void *)address;
}

void *allocate(size_t bytes)
{
    return map_private(bytes, PROT_READ | PROT_WRITE);
}

void release(void *memory, size_t bytes)
{
    SYS(munmap, memory, bytes);
    allowance_change(-(int64_t)bytes);
}

void prefault(void *memory, size_t bytes)
{
    SYS(madvise, memory, bytes, MADV_POPULATE_WRITE);
}

void arena_reserve(struct arena *arena, size_t capacity)
{
    *arena = (struct arena){map_private(capacity, PROT_NONE), capacity, 0, PROT_READ | PROT_WRITE};
}

// Small programs stay on small pages; past the first step, huge pages save most of the page faults.
void arena_grow(struct arena *arena, size_t bytes)
{
    uintptr_t base = (uintptr_t)arena->base;
    size_t usable = smaller(round_up(base + bytes, HUGE_PAGE_BYTES) - base, arena->capacity);
    if (bytes > usable)
        out_of_memory();
    long result = SYS(mprotect, base + arena->usable, usable - arena->usable, arena->protection);
    if (result == -EACCES || result == -EPERM)
        refuse("this system forbids memory that is both writable and executable");
    if (result)
        out_of_memory();
    if (arena->usable)
        SYS(madvise, base + arena->usable, usable - arena->usable, MADV_HUGEPAGE);
    arena->usable = usable;
}

void arena_clear(struct arena *arena)
{
    SYS(madvise, arena->base, arena->usable, MADV_DONTNEED);
}

enum { UNLOCKED, LOCKED, CONTENDED };
static _Atomic int lock_state;

void lock(void)
{
    int expected = UNLOCKED;
    if (atomic_compare_exchange_strong(&lock_state, &expected, LOCKED))
        return;
    while (atomic_exchange(&lock_state, CONTENDED) != UNLOCKED)
        SYS(futex, &lock_state, FUTEX_WAIT_PRIVATE, CONTENDED);
}

void unlock(void)
{
    if (atomic_exchange(&lock_state, UNLOCKED) == CONTENDED)
        SYS(futex, &lock_state, FUTEX_WAKE_PRIVATE, 1);
}

// Writes backwards from `end`, and returns the start.
static char *spell_number(char *end, uint64_t value, unsigned base, bool negative)
{
    *--end = 0;
    do
        *--end = "0123456789abcdef"[value % base];
    while (value /= base);
    if (negative)
        *--end = '-';
    return end;
}

void format(char *buffer, size_t size, const char *pattern, ...)
{
    char *last = buffer + size - 1;
    va_list arguments;
    va_start(arguments, pattern);
    for (; *pattern; pattern++) {
        char digits[24] = {*pattern};
        const char *piece = digits;
        if (*pattern == '%' && *++pattern == 's') {
            piece = va_arg(arguments, const char *);
        } else if (*digits == '%' && *pattern == 'd') {
            long value = va_arg(arguments, int);
            piece = spell_number(digits + sizeof digits, value < 0 ? -value : value, 10, value < 0);
        } else if (*digits == '%') {
            piece = spell_number(digits + sizeof digits, va_arg(arguments, uint64_t), 16, false);
        }
        while (*piece && buffer < last)
            *buffer++ = *piece++;
    }
    va_end(arguments);
    *buffer = 0;
}

bool starts_with(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return false;
    return true;
}

bool same_bytes(const void *a, const void *b, size_t bytes)
{
    while (bytes && ((const char *)a)[bytes - 1] == ((const char *)b)[bytes - 1])
        bytes--;
    return !bytes;
}

bool same_text(const char *a, const char *b)
{
    return starts_with(a, b) && !a[strlen(b)];
}

long parse_number(const char **text)
{
    bool negative = **text == '-';
    unsigned long value = 0;
    for (*text += negative; **text >= '0' && **text <= '9'; ++*text)
        value = value * 10 + (**text - '0');
    return (long)(negative ? -value : value);
}
