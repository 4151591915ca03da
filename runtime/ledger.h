// The shared memory in which translated processes keep their counts. The host owns it, so the counts
// outlive a crash or SIGKILL. It is one sparse file: this header, a log of finished threads, and slots.
//
// Each address space has a book, which says what work one tick of each counter stands for. Each running
// thread has a bank of those counters.
#pragma once

#include "exact/kinds.h"

#include <stdbool.h>
#include <stddef.h>

// The translator takes its orders from this variable, and hides it from the program:
// LEDGER_PATH,LEDGER_FD,PROGRAM_FD,OLD_BOOK,PROGRAM_PATH. With no ledger path it keeps a private ledger.
#define LEDGER_VARIABLE "LUPE_EXACT"

// A translated process finds the kinds that are counted of it under this key of its auxiliary vector, and
// reads its totals with syscall(LEDGER_READ_CALL, uint64_t[KIND_COUNT]).
#define LEDGER_AUXILIARY_KEY 0x4c5550
#define LEDGER_READ_CALL 0x4c5550

// Where the orders ask for running totals, syscall(LEDGER_TOTALS_CALL) gives the address of the calling
// thread's. They are up to date in code that syscall(LEDGER_UNCOUNTED_CALL, start, end) has taken out of the
// counts.
#define LEDGER_TOTALS_CALL 0x4c5551
#define LEDGER_UNCOUNTED_CALL 0x4c5552

// A kind's total is the wrapping sum of its stripes, which spare neighbouring additions a wait for each
// other.
enum { TOTAL_STRIPES = 4 };

struct running_totals {
    uint64_t stripes[KIND_COUNT][TOTAL_STRIPES];
};

#define LEDGER_MAGIC 0x31726567646c754cULL

enum {
    LEDGER_SLOTS = 32768,
    LEDGER_NOTICES = 16,
    LEDGER_HEADER_BYTES = 1 << 20,
    BANK_HEADER_BYTES = 512,
    EXIT_REFUSED = 125,
};

enum slot_use { SLOT_FREE, SLOT_BUSY, SLOT_BOOK, SLOT_BANK, SLOT_NOTES, SLOT_FINISHED_NOTES };

struct slot {
    _Atomic uint32_t use;
    int32_t owner; // of a book, its process (0 if unknown); of a bank or notes, their book's slot
};

enum notice_level { NOTICE_FREE, NOTICE_BUSY, NOTICE_UNTRANSLATED, NOTICE_REFUSED };

struct notice {
    _Atomic uint32_t level;
    char text[380];
};

struct ledger_sizes {
    uint64_t log_bytes, slot_bytes, slot_count;
};

struct ledger_orders {
    uint64_t magic;
    kind_set wanted;
    uint64_t sample_ns; // not zero: keep notes for a profile, and sample this often
    uint64_t keeps_running_totals;
    uint64_t input_inode; // not zero: a pipe or socket, of which the host must know whether it was read
    struct ledger_sizes sizes;
};

struct ledger {
    struct ledger_orders orders;
    _Atomic uint64_t log_used, serials;
    _Atomic uint64_t kernel_samples, translator_samples, program_interrupts;
    _Atomic uint32_t slots_used, processes, untranslated, refused, took_input;
    int32_t start_error;                   // the errno with which exec would have failed on the command
    _Atomic uint32_t foreign_pids;         // a pid namespace was entered, so pids identify nothing
    _Atomic uint64_t unlogged[KIND_COUNT]; // the threads for which the log had no room
    struct notice notices[LEDGER_NOTICES];
    struct slot slots[LEDGER_SLOTS];
};

struct thread_label {
    uint64_t serial; // tells a bank that is already in the log from one that is not
    uint64_t start_ns;
    int32_t pid, tid, cpu;
    _Atomic uint32_t revision; // rises when the counters take new meanings; odd while they are being reset
    uint8_t is_new; // the thread began with this row, so an earlier one with its ids is another thread
};

struct bank {
    struct thread_label label;
    uint64_t drained[KIND_COUNT]; // from counters that have been reset since
    _Alignas(BANK_HEADER_BYTES) uint64_t counters[];
};

// Counter i stands for the terms from first_term[i] up to first_term[i + 1].
struct book {
    _Atomic uint32_t counter_count;
    uint32_t first_term[];
};

// A kind in the low byte, and a signed amount above it.
typedef int32_t book_term;

enum { ROW_STARTED = 1, ROW_COMPLETE = 2 };

// A finished thread. One count follows for each of `kinds`.
struct row {
    _Atomic uint64_t state_and_kinds; // the state in the low byte
    struct thread_label label;
    uint64_t end_ns;
    uint64_t counts[];
};

struct book_view {
    const uint32_t *first_term;
    const book_term *terms;
    uint32_t counter_count, term_count;
};

static inline uint64_t ledger_slot_offset(const struct ledger_sizes *sizes, uint64_t slot)
{
    return LEDGER_HEADER_BYTES + sizes->log_bytes + slot * sizes->slot_bytes;
}

static inline uint64_t ledger_bank_bytes(const struct ledger_sizes *sizes)
{
    return sizes->slot_bytes / 4;
}

static inline uint32_t ledger_max_counters(const struct ledger_sizes *sizes)
{
    return (ledger_bank_bytes(sizes) - BANK_HEADER_BYTES) / sizeof(uint64_t);
}

static inline uint64_t ledger_terms_offset(const struct ledger_sizes *sizes)
{
    return sizes->slot_bytes / 8;
}

static inline uint32_t ledger_max_terms(const struct ledger_sizes *sizes)
{
    return (sizes->slot_bytes - ledger_terms_offset(sizes)) / sizeof(book_term);
}

// Sizes that respect the limits on address space and file size. False if the latter leaves no room.
bool ledger_choose_sizes(uint64_t address_limit, uint64_t file_limit, struct ledger_sizes *sizes);

// Adds the work that `counters` stand for to `totals`. A damaged book gives false.
bool ledger_add_counters(const struct book_view *book, const uint64_t *counters, uint64_t *totals);

size_t ledger_row_bytes(kind_set kinds);
