#include "accounts.h"

#include "notes.h"

#include <stdatomic.h>

// How many processes start between two searches for the slots of killed ones.
enum { SWEEP_PERIOD = 64 };

struct book *book;
book_term *book_terms;
uint32_t book_slot;
static uint32_t notes_slot;
static uint64_t settled_threads[KIND_COUNT];

static book_term *terms_of(struct book *of)
{
    return (book_term *)((char *)of + ledger_terms_offset(&sizes));
}

static struct book_view view_of(struct book *of)
{
    uint32_t counter_count = smaller(of->counter_count, ledger_max_counters(&sizes));
    uint32_t term_count = smaller(of->first_term[counter_count], ledger_max_terms(&sizes));
    return (struct book_view){of->first_term, terms_of(of), counter_count, term_count};
}

static size_t index_bytes(const struct book_view *view)
{
    return sizeof(struct book) + (view->counter_count + 1) * sizeof *view->first_term;
}

static void erase_book(struct book *erased)
{
    struct book_view view = view_of(erased);
    erase_shared(erased, index_bytes(&view));
    erase_shared(terms_of(erased), view.term_count * sizeof(book_term));
}

static void add_bank(const struct bank *bank, struct book *of, uint64_t totals[KIND_COUNT])
{
    struct book_view view = view_of(of);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        totals[kind] += bank->drained[kind];
    if (!ledger_add_counters(&view, bank->counters, totals))
        refuse("the program overwrote the translator's memory");
}

static void reset_counters(struct bank *bank, struct book *of, struct notes *kept)
{
    uint32_t counter_count = view_of(of).counter_count;
    for (uint32_t i = 0; kept && i < counter_count; i++)
        kept->ticks[i] += bank->counters[i];
    memset(bank->counters, 0, counter_count * sizeof *bank->counters);
}

static void settle(struct bank *bank, struct book *of, struct notes *kept, uint64_t totals[KIND_COUNT])
{
    add_bank(bank, of, totals);
    if (bank->label.serial)
        log_thread(&bank->label, totals);
    bank->label.revision |= 1;
    reset_counters(bank, of, kept);
    memset(bank, 0, sizeof *bank);
}

void bank_settle(struct bank *bank)
{
    uint64_t totals[KIND_COUNT] = {0};
    settle(bank, book, notes, totals);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        settled_threads[kind] += totals[kind];
}

void bank_drain(struct bank *bank)
{
    uint64_t totals[KIND_COUNT] = {0};
    add_bank(bank, book, totals);
    bank->label.revision++;
    reset_counters(bank, book, notes);
    memcpy(bank->drained, totals, sizeof totals);
    bank->label.revision++;
}

void bank_read(const struct bank *bank, uint64_t totals[KIND_COUNT])
{
    add_bank(bank, book, totals);
}

void read_settled_threads(uint64_t totals[KIND_COUNT])
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        totals[kind] += settled_threads[kind];
}

uint32_t bank_open(struct bank *bank)
{
    uint32_t slot = slot_claim();
    slot_map(slot, ledger_bank_bytes(&sizes), bank);
    slot_publish(slot, SLOT_BANK, (int32_t)book_slot);
    return slot;
}

static void free_bank(struct bank *bank, struct book *of, uint32_t slot)
{
    shrink_shared(bank, sizeof *bank + view_of(of).counter_count * sizeof *bank->counters);
    slot_free(slot);
}

void bank_close(struct bank *bank, uint32_t slot)
{
    free_bank(bank, book, slot);
}

void bank_begin(struct bank *bank)
{
    unsigned cpu = 0;
    SYS(getcpu, &cpu);
    bank->label = (struct thread_label){0, now_ns(), own_pid(), own_tid(), (int32_t)cpu, 0, false};
    __atomic_store_n(&bank->label.serial, ++ledger->serials, __ATOMIC_RELEASE);
}

static long find_slot(uint32_t from, enum slot_use use, uint32_t owner)
{
    for (uint32_t slot = from; slot < smaller(ledger->slots_used, sizes.slot_count); slot++)
        if (ledger->slots[slot].use == use && ledger->slots[slot].owner == (int32_t)owner)
            return slot;
    return -1;
}

// The owner stays, so that the host never sees living notes with another's banks.
static void finish_notes(uint32_t slot)
{
    ledger->slots[slot].use = SLOT_FINISHED_NOTES;
}

// Closes the accounts of an address space that is gone.
static void settle_remains(uint32_t dead_slot)
{
    uint32_t expected = SLOT_BOOK;
    if (!atomic_compare_exchange_strong(&ledger->slots[dead_slot].use, &expected, SLOT_BUSY))
        return;
    struct book *dead = slot_map(dead_slot, sizes.slot_bytes, NULL);
    long kept_slot = find_slot(0, SLOT_NOTES, dead_slot);
    struct notes *kept = kept_slot < 0 ? NULL : slot_map(kept_slot, sizes.slot_bytes, NULL);
    for (long slot = -1; (slot = find_slot(slot + 1, SLOT_BANK, dead_slot)) >= 0;) {
        uint64_t totals[KIND_COUNT] = {0};
        struct bank *bank = slot_map(slot, ledger_bank_bytes(&sizes), NULL);
        settle(bank, dead, kept, totals);
        free_bank(bank, dead, slot);
        release(bank, ledger_bank_bytes(&sizes));
    }
    if (kept) {
        release(kept, sizes.slot_bytes);
        finish_notes(kept_slot);
    }
    erase_book(dead);
    release(dead, sizes.slot_bytes);
    slot_free(dead_slot);
}

static void sweep_killed_processes(void)
{
    if (++ledger->processes % SWEEP_PERIOD || ledger->foreign_pids)
        return;
    for (uint32_t slot = 0; slot < smaller(ledger->slots_used, sizes.slot_count); slot++) {
        struct slot *entry = &ledger->slots[slot];
        int32_t pid = entry->use == SLOT_BOOK ? entry->owner : 0;
        // Looked at twice, since the process may have ended in good order meanwhile.
        if (pid > 0 && SYS(kill, pid, 0) == -ESRCH && entry->use == SLOT_BOOK && entry->owner == pid)
            settle_remains(slot);
    }
}

static struct inheritance claim_book(void)
{
    struct inheritance claimed = {.book_slot = slot_claim()};
    claimed.book = slot_map(claimed.book_slot, sizes.slot_bytes, NULL);
    if (await_reader()) {
        claimed.notes_slot = slot_claim();
        claimed.notes = slot_map(claimed.notes_slot, sizes.slot_bytes, NULL);
    }
    return claimed;
}

static void adopt(const struct inheritance *claimed)
{
    book_slot = claimed->book_slot;
    book = claimed->book;
    book_terms = terms_of(book);
    notes_slot = claimed->notes_slot;
    notes = claimed->notes;
    slot_publish(book_slot, SLOT_BOOK, own_pid());
    if (notes)
        slot_publish(notes_slot, SLOT_NOTES, (int32_t)book_slot);
    sweep_killed_processes();
}

void accounts_start(long old_book)
{
    if (old_book >= 0 && (uint64_t)old_book < sizes.slot_count)
        settle_remains(old_book);
    struct inheritance claimed = claim_book();
    adopt(&claimed);
}

void accounts_end(void)
{
    if (notes)
        finish_notes(notes_slot);
    erase_book(book);
    slot_free(book_slot);
}

void accounts_clear(void)
{
    erase_book(book);
    if (!notes)
        return;
    uint32_t slot = slot_claim();
    struct notes *fresh = slot_map(slot, sizes.slot_bytes, NULL);
    notes_copy(fresh, true);
    release(notes, sizes.slot_bytes);
    finish_notes(notes_slot);
    notes = fresh;
    notes_slot = slot;
    slot_publish(notes_slot, SLOT_NOTES, (int32_t)book_slot);
}

void accounts_disown(void)
{
    ledger->slots[book_slot].owner = 0;
}

struct inheritance accounts_before_fork(void)
{
    struct inheritance copy = claim_book();
    struct book_view view = view_of(book);
    memcpy(copy.book, book, index_bytes(&view));
    memcpy(terms_of(copy.book), book_terms, view.term_count * sizeof(book_term));
    if (notes && copy.notes)
        notes_copy(copy.notes, false);
    return copy;
}

static void unmap_book(struct book *unmapped, struct notes *its_notes)
{
    release(unmapped, sizes.slot_bytes);
    if (its_notes)
        release(its_notes, sizes.slot_bytes);
}

void accounts_in_child(const struct inheritance *inheritance)
{
    unmap_book(book, notes);
    memset(settled_threads, 0, sizeof settled_threads);
    adopt(inheritance);
}

void accounts_in_parent(const struct inheritance *inheritance, bool forked)
{
    if (!forked) {
        erase_book(inheritance->book);
        slot_free(inheritance->book_slot);
        if (inheritance->notes)
            finish_notes(inheritance->notes_slot);
    }
    unmap_book(inheritance->book, inheritance->notes);
}
