// The life of this address space's book and of its threads' banks. The caller holds the lock.
#pragma once

#include "slots.h"

extern struct book *book;
extern book_term *book_terms;
extern uint32_t book_slot;

// `old_book` is that of the program that called exec, or negative.
void accounts_start(long old_book);

// Call when every bank is closed.
void accounts_end(void);

// Empties the book. Call when every bank is drained.
void accounts_clear(void);

// Another process now shares the address space, so this one's death does not free the book.
void accounts_disown(void);

// Maps a new bank at `bank`, and returns its slot.
uint32_t bank_open(struct bank *bank);
void bank_close(struct bank *bank, uint32_t slot);

// Labels the bank with the calling thread.
void bank_begin(struct bank *bank);

// Moves the bank's counts to the log, and leaves it empty and without a label.
void bank_settle(struct bank *bank);

// Turns the counters into totals and resets them. The thread must not be running.
void bank_drain(struct bank *bank);

// Add to `totals`.
void bank_read(const struct bank *bank, uint64_t totals[KIND_COUNT]);
void read_settled_threads(uint64_t totals[KIND_COUNT]);

// What a forked child gets. The parent fills it in, since it may change its own book right after the fork.
struct inheritance {
    uint32_t book_slot, notes_slot;
    struct book *book;
    struct notes *notes;
};

struct inheritance accounts_before_fork(void);
void accounts_in_child(const struct inheritance *inheritance);
void accounts_in_parent(const struct inheritance *inheritance, bool forked);
