// The few instructions that the translator writes itself. Each function appends at *at.
#pragma once

#include "context.h"
#include "system.h"

enum { GS_EXIT_BYTES = 17, NEAR_JUMP_BYTES = 5, CACHE_LINE_BYTES = 64 };

#define PUT(at, ...) put_bytes(at, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static inline void put_bytes(uint8_t **at, const void *bytes, size_t count)
{
    __builtin_memcpy(*at, bytes, count);
    *at += count;
}

static inline void put_32(uint8_t **at, uint32_t value)
{
    put_bytes(at, &value, sizeof value);
}

static inline void put_64(uint8_t **at, uint64_t value)
{
    put_bytes(at, &value, sizeof value);
}

// One store, so that a thread that runs the branch meanwhile sees the old target or the new.
static inline void set_distance(uint8_t *place, const uint8_t *target)
{
    __asm__ volatile("movl %k1, (%0)" : : "r"(place), "r"(target - place - 4) : "memory");
}

static inline void put_distance(uint8_t **at, const uint8_t *target)
{
    put_32(at, target - *at - 4);
}

static inline void put_jump(uint8_t **at, const uint8_t *target)
{
    PUT(at, 0xe9);
    put_distance(at, target);
}

// For a short jump that has just been written with its distance left open.
static inline void land_short_jump(uint8_t *after_jump, const uint8_t *target)
{
    after_jump[-1] = target - after_jump;
}

// `opcode` on a 64-bit register and gs:[offset].
static inline void put_gs(uint8_t **at, uint8_t opcode, unsigned reg, uint32_t offset)
{
    PUT(at, 0x65, 0x48 | reg >> 3 << 2, opcode, 0x04 | (reg & 7) << 3, 0x25);
    put_32(at, offset);
}

static inline void put_save(uint8_t **at, unsigned reg, uint32_t offset)
{
    put_gs(at, 0x89, reg, offset);
}

static inline void put_load(uint8_t **at, unsigned reg, uint32_t offset)
{
    put_gs(at, 0x8b, reg, offset);
}

static inline void put_constant(uint8_t **at, unsigned reg, uint64_t value)
{
    if (value >> 32) {
        PUT(at, 0x48 | reg >> 3, 0xb8 | (reg & 7));
        put_64(at, value);
    } else {
        PUT(at, 0x40 | reg >> 3, 0xb8 | (reg & 7));
        put_32(at, value);
    }
}

static inline void put_exit(uint8_t **at, unsigned reason, uint32_t index, const uint8_t *enter)
{
    PUT(at, 0x65, 0xc7, 0x04, 0x25, GS_EXIT, 0, 0, 0); // mov dword gs:[GS_EXIT], ...
    put_32(at, index << EXIT_BITS | reason);
    put_jump(at, enter);
}

static inline void put_padding(uint8_t **at, size_t bytes)
{
    static const uint8_t nops[][8] = {
        {0x90},
        {0x66, 0x90},
        {0x0f, 0x1f, 0x00},
        {0x0f, 0x1f, 0x40},
        {0x0f, 0x1f, 0x44},
        {0x66, 0x0f, 0x1f, 0x44},
        {0x0f, 0x1f, 0x80},
        {0x0f, 0x1f, 0x84},
    };
    for (size_t length; (length = smaller(bytes, 8)); bytes -= length)
        put_bytes(at, nops[length - 1], length);
}
