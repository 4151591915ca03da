#include "slots.h"

#include "allowance.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { LOG_WINDOW_BYTES = 64 << 10, SMALL_ERASURE = 128 << 10 };

struct ledger *ledger;
struct ledger_sizes sizes;
kind_set wanted_kinds;
bool keeps_running_totals;
static struct stat ledger_file;

static long create_private_ledger(void)
{
    struct rlimit address_limit = {0}, file_limit = {0};
    SYS(getrlimit, RLIMIT_AS, &address_limit);
    SYS(getrlimit, RLIMIT_FSIZE, &file_limit);
    if (!ledger_choose_sizes(address_limit.rlim_cur, file_limit.rlim_cur, &sizes))
        refuse("the limit on file size leaves no room for the counts (see ulimit -f)");
    long fd = SYS(memfd_create, "lupe-counts", 0);
    SYS(ftruncate, fd, ledger_slot_offset(&sizes, sizes.slot_count));
    return fd;
}

void ledger_open(const char *path, long fd)
{
    if (fd < 0)
        fd = *path ? SYS(open, path, O_RDWR) : create_private_ledger();
    SYS(fstat, fd, &ledger_file);
    long address = SYS(mmap, 0, LEDGER_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (failed(address))
        REFUSE("the translator cannot open its shared memory %s", path);
    SYS(close, fd);
    SYS(madvise, address, LEDGER_HEADER_BYTES, MADV_DONTDUMP);
    ledger = (struct ledger *)address;
    if (!*path) {
        ledger->orders.wanted = EVERY_KIND & ~MODELLED_KINDS;
        ledger->orders.sizes = sizes;
    } else if (ledger->orders.magic != LEDGER_MAGIC) {
        refuse("the translator does not belong to this version of Lupe");
    }
    sizes = ledger->orders.sizes;
    keeps_running_totals = ledger->orders.keeps_running_totals;
    wanted_kinds = ledger->orders.wanted & EVERY_KIND;
}

static bool is_ledger(const struct stat *file)
{
    return file->st_dev == ledger_file.st_dev && file->st_ino == ledger_file.st_ino;
}

// Once the measurement is over, the path may lead to the next one's ledger, or to any other file.
int ledger_reopen(const char *path)
{
    struct stat file = {0};
    int fd = !SYS(stat, path, &file) && is_ledger(&file) ? (int)SYS(open, path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0 || (!SYS(fstat, fd, &file) && is_ledger(&file)))
        return fd;
    SYS(close, fd);
    return -1;
}

static _Noreturn void out_of_room(void)
{
    refuse("the translator ran out of address space or mappings (see ulimit -v and vm.max_map_count)");
}

// Another view of a shared mapping can be any length, which reaches every part of the file. Where address
// space is short, that takes several strides.
static void *map_window(uint64_t offset, size_t bytes, void *address)
{
    char *view = (char *)ledger;
    if (!address)
        address = allocate(bytes);
    allowance_change((int64_t)bytes);
    for (uint64_t stride = offset; offset;) {
        stride = smaller(stride, offset);
        size_t kept = stride == offset ? bytes : PAGE_BYTES;
        long longer = SYS(mremap, view, 0, stride + kept, MREMAP_MAYMOVE);
        if (failed(longer)) {
            if (stride < LEDGER_HEADER_BYTES)
                out_of_room();
            stride = round_down(stride / 2, PAGE_BYTES);
            continue;
        }
        if (view != (char *)ledger)
            SYS(munmap, view, PAGE_BYTES);
        SYS(munmap, longer, stride);
        view = (char *)longer + stride;
        offset -= stride;
    }
    if (failed(SYS(mremap, view, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, address)))
        out_of_room();
    allowance_change(-(int64_t)bytes);
    return address;
}

void *slot_map(uint32_t slot, size_t bytes, void *address)
{
    return map_window(ledger_slot_offset(&sizes, slot), bytes, address);
}

uint32_t slot_claim(void)
{
    for (uint32_t slot = 0; slot < sizes.slot_count; slot++) {
        uint32_t expected = SLOT_FREE;
        if (ledger->slots[slot].use ||
            !atomic_compare_exchange_strong(&ledger->slots[slot].use, &expected, SLOT_BUSY))
            continue;
        for (uint32_t used = ledger->slots_used; used <= slot;)
            atomic_compare_exchange_weak(&ledger->slots_used, &used, slot + 1);
        return slot;
    }
    REFUSE("more than %d threads and processes are alive at once", (int)sizes.slot_count);
}

void slot_publish(uint32_t slot, enum slot_use use, int32_t owner)
{
    ledger->slots[slot].owner = owner;
    ledger->slots[slot].use = use;
}

void slot_free(uint32_t slot)
{
    ledger->slots[slot].use = SLOT_FREE;
}

// A little memory is kept for the slot's next user; more goes back to the system.
bool shrink_shared(void *start, size_t bytes)
{
    return bytes > SMALL_ERASURE && !SYS(madvise, start, round_up(bytes, PAGE_BYTES), MADV_REMOVE);
}

void erase_shared(void *start, size_t bytes)
{
    if (!shrink_shared(start, bytes))
        memset(start, 0, bytes);
}

static struct row *log_room(size_t bytes)
{
    static char *window;
    static uint64_t window_start;
    uint64_t at = atomic_fetch_add(&ledger->log_used, bytes);
    if (at > sizes.log_bytes - bytes)
        return NULL;
    if (!window || window_start != round_down(at, LOG_WINDOW_BYTES)) {
        window_start = round_down(at, LOG_WINDOW_BYTES);
        window = map_window(LEDGER_HEADER_BYTES + window_start, LOG_WINDOW_BYTES + PAGE_BYTES, window);
    }
    return (struct row *)(window + at - window_start);
}

void log_thread(const struct thread_label *label, const uint64_t totals[KIND_COUNT])
{
    kind_set kinds = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        kinds |= (kind_set)(totals[kind] != 0) << kind;
    struct row *row = log_room(ledger_row_bytes(kinds));
    if (!row) {
        for (int kind = 0; kind < KIND_COUNT; kind++)
            ledger->unlogged[kind] += totals[kind];
        return;
    }
    row->state_and_kinds = kinds << 8 | ROW_STARTED;
    row->label = *label;
    row->end_ns = now_ns();
    uint64_t *count = row->counts;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (totals[kind])
            *count++ = totals[kind];
    row->state_and_kinds = kinds << 8 | ROW_COMPLETE;
}

struct notice *post_notice(enum notice_level level, const char *text)
{
    // The last place is kept for a refusal.
    for (int i = 0; i < LEDGER_NOTICES - (level != NOTICE_REFUSED); i++) {
        struct notice *notice = &ledger->notices[i];
        uint32_t expected = NOTICE_FREE;
        if (atomic_compare_exchange_strong(&notice->level, &expected, NOTICE_BUSY)) {
            format(notice->text, sizeof notice->text, "%s", text);
            notice->level = level;
            return notice;
        }
    }
    return NULL;
}

void refuse(const char *message)
{
    if (ledger && ledger->orders.magic == LEDGER_MAGIC) {
        ledger->refused++;
        post_notice(NOTICE_REFUSED, message);
    } else {
        char line[400];
        format(line, sizeof line, "lupe: %s\n", message);
        SYS(write, 2, line, strlen(line));
    }
    for (;;)
        SYS(exit_group, EXIT_REFUSED);
}
