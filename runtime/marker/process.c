// How a process and each of its threads join a measurement, and leave it.
#include "marker.h"
#include "state.h"

#include "../ledger.h"
#include "../shared.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    QUIET_NANOSECONDS = 250,     // less than any page fault or context switch takes
    SWITCH_NANOSECONDS = 2500,   // a look at the accounts that took longer may have lost the CPU
    STALE_NANOSECONDS = 1000000, // the CPU clock is read at least this often
    FIRST_TABLE_SIZE = 64,
    COST_TRIALS = 8,
};

struct marked_process marked;
_Thread_local struct thread *marked_thread;

extern const char __start_lupe_uncounted[] __attribute__((visibility("hidden")));
extern const char __stop_lupe_uncounted[] __attribute__((visibility("hidden")));

static pthread_mutex_t deciding = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_key;
static char *result_path; // of a measurement with no wrapper

static void end_thread(void *self)
{
    marked_thread = NULL;
    events_close(self, false);
    regions_free(self);
    free(self);
}

static void find_stripes(struct thread *self)
{
    const struct board_orders *orders = &marked.board->orders;
    if (orders->kind_count == 0)
        return;
    long address = getauxval(LEDGER_AUXILIARY_KEY) ? syscall(LEDGER_TOTALS_CALL) : -1;
    if (address == -1 || address == 0) {
        marked.board->kinds_error = ENOSYS;
        return;
    }
    const struct running_totals *totals = (const struct running_totals *)address;
    for (self->kind_count = 0; self->kind_count < orders->kind_count; self->kind_count++)
        self->stripes[self->kind_count] = totals->stripes[orders->kinds[self->kind_count]];
}

// What a sample costs after real work, which is when the accounts have to be read.
static void time_sample(struct thread *self)
{
    uint64_t least = UINT64_MAX;
    for (int trial = 0, cpu; trial < COST_TRIALS; trial++) {
        self->accounts.left = 0;
        thread_sample(self);
        uint64_t ticks = ticks_now(self->by_counter, &cpu) - self->now[SLOT_TIME];
        least = ticks < least ? ticks : least;
    }
    marked.board->sample_ticks = least;
}

static struct thread *new_thread(void)
{
    const struct board_orders *orders = &marked.board->orders;
    size_t bytes = sizeof(struct thread) + 3 * sizeof(uint64_t) * orders->slots;
    bytes += BOARD_ALIGNMENT - bytes % BOARD_ALIGNMENT;
    struct thread *self = aligned_alloc(BOARD_ALIGNMENT, bytes);
    struct region **table = calloc(FIRST_TABLE_SIZE, sizeof(struct region *));
    if (!self || !table) {
        free(self), free(table);
        marked.board->drops[DROP_MEMORY].calls++;
        return NULL;
    }
    uint64_t *rows = (uint64_t *)((struct thread *)memset(self, 0, bytes) + 1);
    *self = (struct thread){
        .by_counter = orders->by_counter,
        .has_system_slots = orders->slots > SLOT_FIRST_KIND + orders->kind_count,
        .slots = orders->slots,
        .turn = marked.turn,
        .cpu_mask = orders->by_cpu ? -1 : 0,
        .table = table,
        .table_mask = FIRST_TABLE_SIZE - 1,
        .now = rows,
        .excluded = rows + orders->slots,
        .before = rows + 2 * (size_t)orders->slots,
    };
    find_stripes(self);
    events_open(self);
    if (!marked.board->sample_ticks)
        time_sample(self);
    pthread_setspecific(thread_key, self);
    return marked_thread = self;
}

// A forked child goes on in its parent's open regions, with sums of its own. It need not stop them.
static void follow_fork(void)
{
    struct thread *parent = marked_thread;
    if (!parent)
        return;
    marked_thread = NULL;
    pthread_setspecific(thread_key, NULL);
    events_close(parent, true);
    struct region *outermost = NULL;
    for (struct region *region = parent->innermost, *next; region; outermost = region, region = next) {
        next = region->outer;
        region->outer = outermost;
    }
    for (struct region *region = outermost; region; region = region->outer)
        if (marker_start((const char *)region->words) == 0 && marked_thread) {
            marked_thread->innermost->depth = region->depth;
            marked_thread->innermost->tally->state = SPAN_INHERITED;
        }
    // Freeing the parent's regions would only copy their pages.
}

static int join(int fd)
{
    size_t bytes;
    struct board *board = fd < 0 ? NULL : board_map(fd, &bytes);
    int error = fd < 0 ? -fd : errno;
    if (fd >= 0)
        close(fd);
    if (!board)
        return -error;
    error = board->orders.magic == BOARD_MAGIC ? pthread_key_create(&thread_key, end_thread) : EPROTO;
    if (error) {
        munmap(board, bytes);
        return -error;
    }
    marked.board = board;
    marked.tick_scale = board_tick_scale(board->orders.origin);
    marked.quiet_ticks = ((uint64_t)QUIET_NANOSECONDS << 32) / marked.tick_scale;
    marked.switch_ticks = ((uint64_t)SWITCH_NANOSECONDS << 32) / marked.tick_scale;
    marked.stale_ticks = ((uint64_t)STALE_NANOSECONDS << 32) / marked.tick_scale;
    board->processes++;
    if (board->orders.kind_count && getauxval(LEDGER_AUXILIARY_KEY))
        syscall(LEDGER_UNCOUNTED_CALL, __start_lupe_uncounted, __stop_lupe_uncounted);
    markers_prebind();
    pthread_atfork(NULL, NULL, follow_fork);
    return 0;
}

static enum marker_mode decide(void)
{
    const char *address = secure_getenv(BOARD_VARIABLE);
    int status;
    if (address) {
        status = join(shared_open(address, O_RDWR));
    } else if (standalone_wanted()) {
        status = join(standalone_board());
        result_path = status == 0 ? standalone_result_path() : NULL;
        marked.result_owner = getpid();
    } else {
        return MARKERS_OFF;
    }
    if (status != 0 && status != -ECANCELED)
        fprintf(stderr, "lupe: the markers of process %d are off: %s\n", getpid(), strerror(-status));
    return status == 0 ? MARKERS_ON : MARKERS_OFF;
}

static void decide_unless(enum marker_mode settled)
{
    int saved = errno;
    pthread_mutex_lock(&deciding);
    if (marked.mode != MARKERS_ON && marked.mode != (int)settled)
        marked.mode = decide();
    pthread_mutex_unlock(&deciding);
    errno = saved;
}

void process_decide(void)
{
    if (marked.mode != MARKERS_ON)
        decide_unless(MARKERS_ON);
}

struct thread *thread_enter(void)
{
    if (marked.mode == MARKERS_UNDECIDED)
        decide_unless(MARKERS_OFF);
    int saved = errno;
    struct thread *self = marked.mode == MARKERS_ON ? new_thread() : NULL;
    errno = saved;
    return self;
}

__attribute__((destructor)) void process_finish(void)
{
    int status = result_path && getpid() == marked.result_owner ? marker_file_write(result_path) : 0;
    if (status == 0)
        return;
    fprintf(stderr, "lupe: cannot write %s: %s. It would hold:\n", result_path, strerror(-status));
    marker_file_print(stderr);
}
