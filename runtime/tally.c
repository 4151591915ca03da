#include "tally.h"

#include "clock.h"
#include "shared.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// A bank that is being reset is read again, but its thread may have been killed half-way.
enum { ATTEMPTS = 100, ATTEMPT_PAUSE_US = 200 };

struct reading {
    const struct tally *tally;
    struct tally_row *rows;
    uint64_t *serials; // of the rows that came from banks
    size_t count, capacity, bank_count;
};

int tally_open(struct tally *tally, struct ledger_orders orders)
{
    struct rlimit address_limit, file_limit;
    getrlimit(RLIMIT_AS, &address_limit);
    getrlimit(RLIMIT_FSIZE, &file_limit);
    if (!ledger_choose_sizes(address_limit.rlim_cur, file_limit.rlim_cur, &tally->sizes))
        return -EFBIG;
    tally->fd = shared_create("lupe-counts", ledger_slot_offset(&tally->sizes, tally->sizes.slot_count));
    if (tally->fd < 0)
        return tally->fd;
    orders.magic = LEDGER_MAGIC;
    orders.sizes = tally->sizes;
    if (pwrite(tally->fd, &orders, sizeof orders, 0) == sizeof orders)
        return 0;
    int error = errno;
    close(tally->fd);
    return -error;
}

int tally_read_at(const struct tally *tally, uint64_t offset, void *buffer, size_t bytes)
{
    return pread(tally->fd, buffer, bytes, (off_t)offset) == (ssize_t)bytes ? 0 : -EBADMSG;
}

int tally_header(const struct tally *tally, struct ledger *header)
{
    const size_t fixed = offsetof(struct ledger, slots);
    if (tally_read_at(tally, 0, header, fixed) || header->orders.magic != LEDGER_MAGIC ||
        header->slots_used > tally->sizes.slot_count)
        return -EBADMSG;
    return tally_read_at(tally, fixed, header->slots, header->slots_used * sizeof *header->slots);
}

int tally_slot(const struct tally *tally, uint32_t slot, struct slot *entry)
{
    return tally_read_at(tally, offsetof(struct ledger, slots) + slot * sizeof *entry, entry, sizeof *entry);
}

int tally_label(const struct tally *tally, uint32_t slot, struct thread_label *label, uint32_t *book_slot)
{
    struct slot entry;
    if (tally_read_at(tally, ledger_slot_offset(&tally->sizes, slot), label, sizeof *label) ||
        tally_slot(tally, slot, &entry))
        return -EBADMSG;
    *book_slot = entry.owner;
    if (entry.use != SLOT_BANK)
        *label = (struct thread_label){0};
    return label->serial && *book_slot >= tally->sizes.slot_count ? -EBADMSG : 0;
}

// Null if it cannot be had. The caller frees it.
static void *copy_out(const struct tally *tally, uint64_t offset, size_t bytes)
{
    void *copy = malloc(bytes + 1);
    if (copy && tally_read_at(tally, offset, copy, bytes) == 0)
        return copy;
    free(copy);
    return NULL;
}

static struct tally_row *add_row(struct reading *reading)
{
    if (reading->count == reading->capacity) {
        size_t capacity = 2 * reading->capacity + 16;
        struct tally_row *rows = realloc(reading->rows, capacity * sizeof *rows);
        if (!rows)
            return NULL;
        reading->rows = rows;
        reading->capacity = capacity;
    }
    return &reading->rows[reading->count++];
}

static struct tally_row labelled(const struct thread_label *label, uint64_t end_ns)
{
    return (struct tally_row){label->pid,      label->tid, label->cpu, label->is_new,
                              label->start_ns, end_ns,     {0}};
}

static bool add_counters(const struct tally *tally, uint64_t book_offset, uint64_t bank_offset,
                         uint64_t *totals)
{
    struct book_view view = {0};
    if (tally_read_at(tally, book_offset, &view.counter_count, sizeof view.counter_count) ||
        view.counter_count > ledger_max_counters(&tally->sizes))
        return false;
    uint32_t *first_term =
        copy_out(tally, book_offset + sizeof(struct book), (view.counter_count + 1) * sizeof *first_term);
    view.term_count = first_term ? first_term[view.counter_count] : 0;
    if (view.term_count > ledger_max_terms(&tally->sizes))
        view.term_count = 0;
    book_term *terms =
        copy_out(tally, book_offset + ledger_terms_offset(&tally->sizes), view.term_count * sizeof *terms);
    uint64_t *counters =
        copy_out(tally, bank_offset + sizeof(struct bank), view.counter_count * sizeof *counters);
    view.first_term = first_term;
    view.terms = terms;
    bool is_whole = first_term && terms && counters && ledger_add_counters(&view, counters, totals);
    free(first_term);
    free(terms);
    free(counters);
    return is_whole;
}

// The thread may be running, or ending, meanwhile.
static int read_bank(struct reading *reading, uint32_t slot)
{
    const struct tally *tally = reading->tally;
    uint64_t offset = ledger_slot_offset(&tally->sizes, slot);
    for (int attempt = 1;; attempt++) {
        struct thread_label before, after;
        uint32_t book_slot;
        int status = tally_label(tally, slot, &before, &book_slot);
        if (status || !before.serial)
            return status;
        struct tally_row row = labelled(&before, clock_nanoseconds(CLOCK_MONOTONIC));
        bool is_whole =
            !tally_read_at(tally, offset + offsetof(struct bank, drained), row.counts, sizeof row.counts) &&
            add_counters(tally, ledger_slot_offset(&tally->sizes, book_slot), offset, row.counts);
        status = tally_label(tally, slot, &after, &book_slot);
        if (status || after.serial != before.serial)
            return status;
        if ((after.revision != before.revision || after.revision % 2 || !is_whole) && attempt < ATTEMPTS) {
            usleep(ATTEMPT_PAUSE_US);
            continue;
        }
        struct tally_row *place = is_whole ? add_row(reading) : NULL;
        if (!place)
            return is_whole ? -ENOMEM : -EBADMSG;
        *place = row;
        reading->serials[reading->bank_count++] = after.serial;
        return 0;
    }
}

// A thread that ended after its bank was read is in the log too, with its final counts.
static struct tally_row *place_for(struct reading *reading, uint64_t serial)
{
    for (size_t i = 0; i < reading->bank_count; i++)
        if (reading->serials[i] == serial)
            return &reading->rows[i];
    return add_row(reading);
}

static int read_rows(struct reading *reading, const char *log, size_t bytes)
{
    for (size_t at = 0; at + sizeof(struct row) <= bytes;) {
        const struct row *row = (const struct row *)(log + at);
        kind_set kinds = row->state_and_kinds >> 8;
        if (kinds > EVERY_KIND)
            return -EBADMSG;
        // A writer that was killed leaves zeros, or a row that it never completed.
        at += row->state_and_kinds ? ledger_row_bytes(kinds) : sizeof(uint64_t);
        if ((row->state_and_kinds & 0xff) != ROW_COMPLETE || at > bytes)
            continue;
        struct tally_row *place = place_for(reading, row->label.serial);
        if (!place)
            return -ENOMEM;
        *place = labelled(&row->label, row->end_ns);
        for (const uint64_t *count = row->counts; kinds; kinds &= kinds - 1)
            place->counts[__builtin_ctzll(kinds)] = *count++;
    }
    return 0;
}

static int read_log(struct reading *reading, const struct ledger *header)
{
    uint64_t room = reading->tally->sizes.log_bytes,
             bytes = header->log_used < room ? header->log_used : room;
    char *log = copy_out(reading->tally, LEDGER_HEADER_BYTES, bytes);
    int status = log ? read_rows(reading, log, bytes) : -ENOMEM;
    free(log);
    if (status || header->log_used <= room)
        return status;
    struct tally_row *rest = add_row(reading);
    if (!rest)
        return -ENOMEM;
    *rest = (struct tally_row){.cpu = -1};
    for (int kind = 0; kind < KIND_COUNT; kind++)
        rest->counts[kind] = header->unlogged[kind];
    return 0;
}

static int read_all(struct reading *reading, struct ledger *header)
{
    int status = tally_header(reading->tally, header);
    for (uint32_t slot = 0; !status && slot < header->slots_used; slot++)
        if (header->slots[slot].use == SLOT_BANK)
            status = read_bank(reading, slot);
    if (!status)
        status = tally_header(reading->tally, header);
    return status ? status : read_log(reading, header);
}

static int by_start(const void *a, const void *b)
{
    uint64_t first = ((const struct tally_row *)a)->start_ns,
             second = ((const struct tally_row *)b)->start_ns;
    return (first > second) - (first < second);
}

int tally_rows(const struct tally *tally, struct tally_row **rows, size_t *count)
{
    struct reading reading = {.tally = tally, .serials = malloc(LEDGER_SLOTS * sizeof *reading.serials)};
    struct ledger *header = malloc(sizeof *header);
    int status = header && reading.serials ? read_all(&reading, header) : -ENOMEM;
    free(header);
    free(reading.serials);
    if (reading.count)
        qsort(reading.rows, reading.count, sizeof *reading.rows, by_start);
    *rows = reading.rows;
    *count = reading.count;
    return status;
}
