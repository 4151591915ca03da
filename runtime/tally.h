// The host's side of the ledger in which translated programs count. They can write to all of it, so
// everything is copied out and checked before use.
#pragma once

#include "ledger.h"

struct tally {
    int fd;
    struct ledger_sizes sizes;
};

struct tally_row {
    int pid, tid, cpu; // zero, zero and -1 for the sum of the threads that the log had no room for
    bool is_new;       // as in a thread_label
    uint64_t start_ns, end_ns;
    uint64_t counts[KIND_COUNT];
};

// Each returns 0 or a negative errno: -EBADMSG if the ledger is damaged.
int tally_open(struct tally *tally, struct ledger_orders orders);
int tally_read_at(const struct tally *tally, uint64_t offset, void *buffer, size_t bytes);

// With the slots that have been used.
int tally_header(const struct tally *tally, struct ledger *header);

// A slot as it is now. Processes that still run may have given it to another use since the header was read.
int tally_slot(const struct tally *tally, uint32_t slot, struct slot *entry);

// The thread that counts in a slot now, and its book. The serial is 0 if there is none. What is read of a
// bank between two equal labels with an even revision is that thread's.
int tally_label(const struct tally *tally, uint32_t slot, struct thread_label *label, uint32_t *book_slot);

// Every thread so far, finished or not, in the order that they started. The caller frees *rows.
int tally_rows(const struct tally *tally, struct tally_row **rows, size_t *count);
