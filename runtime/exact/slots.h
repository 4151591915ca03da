// The translator's access to the ledger. It keeps no descriptor, since the program might close it.
#pragma once

#include "../ledger.h"
#include "system.h"

extern struct ledger *ledger;

// Private copies of what the program could overwrite in shared memory.
extern struct ledger_sizes sizes;
extern kind_set wanted_kinds;
extern bool keeps_running_totals;

// Takes the descriptor, or without one opens the path. With neither, it makes a ledger that only this process
// and its forks see.
void ledger_open(const char *path, long fd);

// A descriptor of this very ledger, or a negative number.
int ledger_reopen(const char *path);

// Zeroed, and SLOT_BUSY until it is published.
uint32_t slot_claim(void);
void slot_publish(uint32_t slot, enum slot_use use, int32_t owner);

// `address` may be null.
void *slot_map(uint32_t slot, size_t bytes, void *address);

// The caller has zeroed what it used.
void slot_free(uint32_t slot);
void erase_shared(void *start, size_t bytes);

// Gives the memory back if it is much, and says whether it did.
bool shrink_shared(void *start, size_t bytes);

void log_thread(const struct thread_label *label, const uint64_t totals[KIND_COUNT]);

// Null if there is no room for another.
struct notice *post_notice(enum notice_level level, const char *text);
