#include "predictor.h"

#include <stddef.h>

enum { LEAST_LEAN = -4, MOST_LEAN = 3, MOST_USE = 3 };

static uint64_t mix(uint64_t value)
{
    return (value ^ value >> 32) * 0x9e3779b97f4a7c15ULL;
}

static void lean_towards(int8_t *lean, bool taken)
{
    *lean = (int8_t)(*lean + (taken & (*lean < MOST_LEAN)) - (!taken & (*lean > LEAST_LEAN)));
}

static void remember(struct predictor *self, bool bit)
{
    for (int i = HISTORY_WORDS - 1; i > 0; i--)
        self->history[i] = self->history[i] << 1 | self->history[i - 1] >> 63;
    self->history[0] = self->history[0] << 1 | bit;
}

// Over the last 8, 24, 64, 128 and 256 outcomes.
static void hash_histories(const struct predictor *self, uint64_t branch, uint64_t hashes[TAGGED_TABLES])
{
    const uint64_t *history = self->history;
    hashes[0] = mix(branch + (history[0] & 0xff));
    hashes[1] = mix(branch + (history[0] & 0xffffff));
    hashes[2] = mix(branch + history[0]);
    hashes[3] = mix(hashes[2] + history[1]);
    hashes[4] = mix(mix(hashes[3] + history[2]) + history[3]);
}

static struct tagged_entry *entry_of(struct predictor *self, const uint64_t *hashes, int table)
{
    return &self->tagged[table][hashes[table] >> (64 - TAGGED_BITS)];
}

static uint16_t tag_of(uint64_t hash)
{
    return (uint16_t)(hash >> 36 | 1);
}

// Takes an idle entry in a longer table, or brings those that stand in the way closer to idleness. Now and
// then it passes tables over, or two histories that share an entry would take it from each other for ever.
static void try_longer_history(struct predictor *self, const uint64_t *hashes, int shortest, bool taken)
{
    int passed_over = __builtin_ctzll(mix(++self->misses * 0x9e3779b97f4a7c15ULL) >> 40 | 1U << 8) / 2;
    for (int table = shortest + passed_over; table < TAGGED_TABLES; table++) {
        struct tagged_entry *entry = entry_of(self, hashes, table);
        if (!entry->use) {
            *entry = (struct tagged_entry){tag_of(hashes[table]), (int8_t)(taken - 1), 0};
            return;
        }
        entry->use--;
    }
}

static bool is_steady(const struct predictor *self, bool taken)
{
    uint64_t changes = 0;
    for (int i = 0; i < HISTORY_WORDS; i++)
        changes |= self->history[i] ^ -(uint64_t)taken;
    return !changes;
}

bool mispredicts_branch(struct predictor *self, uint64_t pc, bool taken)
{
    if (self->settled == pc * 2 + taken)
        return false;
    uint64_t branch = mix(pc), hashes[TAGGED_TABLES];
    hash_histories(self, branch, hashes);
    unsigned matches = 0;
#pragma GCC unroll 5
    for (int table = 0; table < TAGGED_TABLES; table++)
        matches |= (unsigned)(entry_of(self, hashes, table)->tag == tag_of(hashes[table])) << table;
    int8_t *base = &self->base[branch >> (64 - BASE_BITS)], *lean = base;
    int longest = matches ? 31 - __builtin_clz(matches) : -1;
    if (matches) {
        struct tagged_entry *entry = entry_of(self, hashes, longest);
        lean = &entry->lean;
        entry->use += ((*lean >= 0) == taken) & ((*base >= 0) != taken) & (entry->use < MOST_USE);
    }
    bool missed = (*lean >= 0) != taken;
    lean_towards(lean, taken);
    if (missed)
        try_longer_history(self, hashes, longest + 1, taken);
    self->settled = is_steady(self, taken) && *lean == (taken ? MOST_LEAN : LEAST_LEAN) ? pc * 2 + taken : 0;
    remember(self, taken);
    return missed;
}

// The target that followed the same recent branches, or else the last one.
bool mispredicts_target(struct predictor *self, uint64_t pc, uint64_t target)
{
    uint64_t branch = mix(pc), hash = mix(branch + (self->path << 16) + (self->history[0] & 0xffff));
    uint32_t *last = &self->last_targets[branch >> (64 - TARGET_BITS)], tag = (uint32_t)(hash >> 20) | 1;
    size_t index = hash >> (64 - TARGET_BITS);
    bool is_known = self->targets[index].tag == tag;
    bool missed = (is_known ? self->targets[index].target : *last) != (uint32_t)target;
    if (missed) {
        self->targets[index].tag = tag;
        self->targets[index].target = (uint32_t)target;
    }
    *last = (uint32_t)target;
    self->path = self->path << 6 ^ mix(target) >> 58;
    return missed;
}
