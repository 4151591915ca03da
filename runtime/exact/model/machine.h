// The machine that the model stands for. The host writes it into the ledger's header.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MODEL_LEVELS = 3, MODEL_WAYS = 16, MODEL_SEATS = 4096, MODEL_MACHINE_OFFSET = 512 << 10 };
enum { MOST_FIRST_SETS = 1024, MOST_SETS = 1 << 22 };

struct model_cache {
    uint32_t sets; // a power of two in the first level
    uint16_t ways;
    uint16_t first_seat; // of those that share it
};

// A hardware thread. A thread of the program takes the first of the emptiest seats that it may run on.
struct model_seat {
    int32_t cpu; // negative on another machine
    uint32_t socket;
    struct model_cache caches[MODEL_LEVELS];
};

enum huge_pages { HUGE_NEVER, HUGE_ON_ADVICE, HUGE_ALWAYS };

struct model_machine {
    uint32_t line_shift, levels, tlb_sets, tlb_ways, huge_pages, seat_count;
    struct model_seat seats[MODEL_SEATS];
};

static inline bool is_sound_store(uint32_t sets, uint32_t ways, bool is_first)
{
    return ways && ways <= MODEL_WAYS && sets &&
           (is_first ? sets <= MOST_FIRST_SETS && !(sets & (sets - 1)) : sets <= MOST_SETS);
}

static inline bool is_sound_machine(const struct model_machine *machine)
{
    bool is_sound = machine->line_shift >= 6 && machine->line_shift <= 8 && machine->levels >= 2 &&
                    machine->levels <= MODEL_LEVELS && machine->seat_count &&
                    machine->seat_count <= MODEL_SEATS &&
                    is_sound_store(machine->tlb_sets, machine->tlb_ways, true);
    for (uint32_t seat = 0; is_sound && seat < machine->seat_count; seat++)
        for (uint32_t level = 0; level < machine->levels; level++) {
            const struct model_cache *cache = &machine->seats[seat].caches[level];
            is_sound &= cache->first_seat <= seat && is_sound_store(cache->sets, cache->ways, level == 0);
        }
    return is_sound;
}
