// A thread's regions: their first use, their turns, and the calls that go wrong.
#include "state.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int drop(enum board_drop reason, const char *name)
{
    static const int errors[] = {[DROP_UNNAMED] = EINVAL,
                                 [DROP_LONG_NAME] = ENAMETOOLONG,
                                 [DROP_REGIONS] = ENOSPC,
                                 [DROP_MEMORY] = ENOMEM};
    struct board_drops *drops = &marked.board->drops[reason];
    if (atomic_fetch_add(&drops->calls, 1) == 0 && name)
        memcpy(drops->first_name, name, strnlen(name, sizeof drops->first_name - 1));
    return -errors[reason];
}

static void insert(struct region **table, uint32_t mask, struct region *region)
{
    uint64_t at = region->hash;
    while (table[at & mask])
        at++;
    table[at & mask] = region;
}

// The table stays three quarters empty, so that a search seldom meets another region.
static bool make_room(struct thread *self)
{
    if (4 * self->region_count < self->table_mask)
        return true;
    uint32_t mask = 2 * self->table_mask + 1;
    struct region **table = calloc((size_t)mask + 1, sizeof(struct region *));
    if (!table)
        return false;
    for (uint32_t at = 0; at <= self->table_mask; at++)
        if (self->table[at])
            insert(table, mask, self->table[at]);
    free(self->table);
    self->table = table;
    self->table_mask = mask;
    return true;
}

static struct board_region *add_record(const char *name, size_t length)
{
    struct board *board = marked.board;
    struct board_region *record = board_allocate(board, sizeof *record + length + 1);
    if (!record)
        return NULL;
    record->pid = getpid();
    record->tid = gettid();
    memcpy(record->name, name, length);
    record->previous = board->last_region;
    while (!atomic_compare_exchange_weak(&board->last_region, &record->previous, board_offset(board, record)))
        continue;
    return record;
}

int region_register(struct thread *self, struct errand *errand)
{
    const char *name = errand->name;
    errand->region = region_find(self, name);
    if (errand->region)
        return 0;
    size_t length = name ? strnlen(name, BOARD_MAX_NAME + 1) : 0, words = length / sizeof(uint64_t) + 1;
    if (length == 0 || length > BOARD_MAX_NAME)
        return drop(length ? DROP_LONG_NAME : DROP_UNNAMED, name);
    if (self->region_count == BOARD_MAX_REGIONS)
        return drop(DROP_REGIONS, name);
    size_t bytes = sizeof(struct region) + (words + self->slots) * sizeof(uint64_t);
    struct region *region = make_room(self) ? malloc(bytes) : NULL;
    struct board_region *record = region ? add_record(name, length) : NULL;
    if (!record) {
        free(region);
        return drop(DROP_MEMORY, name);
    }
    explicit_bzero(region, bytes); // calloc might leave a page untouched, for a region to fault on
    *region = (struct region){
        .hash = name_hash(name), .record = record, .place = UINT64_MAX, .start = region->words + words};
    memcpy(region->words, name, length);
    insert(self->table, self->table_mask, region);
    self->region_count++;
    errand->region = region;
    return 0;
}

// Makes the tally of the thread's turn and CPU the region's current one.
static bool choose_tally(struct thread *self, struct region *region)
{
    struct board *board = marked.board;
    struct board_tally *tally = board_record(board, region->record->last_tally);
    while (tally && (tally->turn != self->turn || (tally->cpu ^ self->cpu) & self->cpu_mask))
        tally = board_record(board, tally->previous);
    if (!tally) {
        tally = board_allocate(board, sizeof *tally + self->slots * sizeof *tally->sums);
        if (!tally)
            return false;
        *tally = (struct board_tally){.previous = region->record->last_tally,
                                      .turn = self->turn,
                                      .cpu = self->cpu,
                                      .first_start = self->now[SLOT_TIME]};
        region->record->last_tally = board_offset(board, tally);
    }
    region->tally = tally;
    region->place = thread_place(self);
    return true;
}

// The open regions end a call in the old turn, and go on in the new one.
static void follow_turn(struct thread *self)
{
    uint32_t turn = marked.turn;
    if (turn == self->turn)
        return;
    self->turn = turn;
    for (struct region *region = self->innermost; region; region = region->outer) {
        struct board_tally *tally = region->tally;
        if (!choose_tally(self, region)) {
            drop(DROP_MEMORY, region->record->name);
            continue;
        }
        for (uint32_t slot = 0; slot < self->slots; slot++) {
            tally->sums[slot] += self->before[slot] - region->start[slot];
            region->start[slot] = self->before[slot];
        }
        tally->calls++;
        tally->last_stop = self->now[SLOT_TIME];
        region->tally->state = tally->state;
        tally->state = SPAN_CLOSED;
    }
    events_close(self, false);
    events_open(self);
}

int region_prepare(struct thread *self, struct errand *errand)
{
    int saved = errno;
    follow_turn(self);
    int status = region_register(self, errand);
    errno = saved;
    if (status != 0)
        return status;
    struct region *region = errand->region;
    if (!region->tally) {
        region->parent = self->innermost;
        region->record->parent = region->parent ? board_offset(marked.board, region->parent->record) : 0;
    }
    return choose_tally(self, region) ? 0 : drop(DROP_MEMORY, errand->name);
}

int region_unmatched(struct thread *self, struct errand *errand)
{
    int status = region_register(self, errand);
    if (status != 0)
        return status;
    errand->region->record->unmatched_stops++;
    return -ENOENT;
}

int region_reset(struct thread *self, struct errand *errand)
{
    struct region *region = region_find(self, errand->name);
    if (!region || region->depth)
        return region ? -EBUSY : -ENOENT;
    struct board_tally *tally = board_record(marked.board, region->record->last_tally);
    for (; tally; tally = board_record(marked.board, tally->previous)) {
        tally->calls = 0;
        memset(tally->sums, 0, self->slots * sizeof *tally->sums);
    }
    return 0;
}

int regions_switch(struct thread *self, struct errand *errand)
{
    (void)errand;
    marked.turn = (marked.turn + 1) % marked.board->orders.turns;
    marked.board->switches++;
    follow_turn(self);
    return 0;
}

void regions_free(struct thread *self)
{
    for (uint32_t at = 0; at <= self->table_mask; at++)
        free(self->table[at]);
    free(self->table);
}
