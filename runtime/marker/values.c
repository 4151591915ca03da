// Counts for the program itself: those of one region, and LIKWID's marker file.
#include "state.h"

#include "../draft.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Sums of tallies, with the time in nanoseconds.
struct sums {
    uint64_t calls;
    double slots[];
};

static struct sums *new_sums(void)
{
    return calloc(1, sizeof(struct sums) + marked.board->orders.slots * sizeof(double));
}

static void add_tally(struct sums *sums, const struct board_tally *tally, double tick)
{
    sums->calls += tally->calls;
    for (uint32_t slot = 0; slot < marked.board->orders.slots; slot++)
        sums->slots[slot] += (double)tally->sums[slot] * (slot == SLOT_TIME ? tick : 1);
}

static bool has_failed(uint32_t slot)
{
    const struct board *board = marked.board;
    for (uint32_t i = 0; i < board->orders.group_count; i++) {
        const struct board_group *group = &board->orders.groups[i];
        if (board->group_errors[i] && slot - group->slot < GROUP_VALUES + group->size)
            return true;
    }
    return board->kinds_error && slot - SLOT_FIRST_KIND < board->orders.kind_count;
}

static double term_value(const struct board_term *term, const struct sums *sums)
{
    double value = has_failed(term->slot) ? NAN : term->weight * sums->slots[term->slot];
    const double *times = sums->slots + term->group_slot;
    if (!term->group_slot || times[GROUP_RUNNING] >= times[GROUP_ENABLED])
        return value;
    return times[GROUP_RUNNING] > 0 ? value * times[GROUP_ENABLED] / times[GROUP_RUNNING] : NAN;
}

// Stores the first counts of a turn's group, and returns how many it has.
static uint32_t evaluate(const struct sums *sums, uint32_t turn, bool with_shared, double *counts,
                         uint32_t room)
{
    const struct board_orders *orders = &marked.board->orders;
    uint32_t size = 0;
    for (const struct board_term *term = orders->terms; term < orders->terms + orders->term_count; term++) {
        if (term->turn != turn)
            continue;
        if (term->count == size && size++ < room)
            counts[term->count] = 0;
        if (term->count < room && (with_shared || !term->shared))
            counts[term->count] += term_value(term, sums);
    }
    for (uint32_t i = 0; i < size && i < room; i++)
        counts[i] = counts[i] < 0 ? 0 : counts[i];
    return size;
}

int region_get(struct thread *self, struct errand *errand)
{
    struct region *region = region_find(self, errand->name);
    struct sums *sums = region ? new_sums() : NULL;
    if (!sums)
        return region ? -ENOMEM : -ENOENT;
    uint32_t turn = marked.turn, room = *errand->size > 0 ? (uint32_t)*errand->size : 0;
    double tick = board_tick_nanoseconds(&marked.board->orders);
    struct board_tally *tally = board_record(marked.board, region->record->last_tally);
    for (; tally; tally = board_record(marked.board, tally->previous))
        if (tally->turn == turn)
            add_tally(sums, tally, tick);
    uint32_t size = evaluate(sums, turn, true, errand->counts, room);
    errand->region = region;
    *errand->size = (int)(size < room ? size : room);
    *errand->seconds = sums->slots[SLOT_TIME] / 1e9;
    *errand->calls = sums->calls < INT_MAX ? (int)sums->calls : INT_MAX;
    free(sums);
    return 0;
}

struct line {
    const char *name;
    const struct board_tally *tally;
};

static int compare_regions(const struct line *a, const struct line *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : (int)a->tally->turn - (int)b->tally->turn;
}

static int compare_lines(const void *first, const void *second)
{
    const struct line *a = first, *b = second;
    int order = compare_regions(a, b);
    return order ? order : a->tally->cpu - b->tally->cpu;
}

// Returns how many tallies have a call, and stores the first of them. They are this process's; with no
// wrapper to report its forked children, theirs too.
static size_t list_lines(struct line *lines, size_t room)
{
    struct board *board = marked.board;
    size_t count = 0;
    pid_t pid = getpid();
    struct board_region *record = board_record(board, board->last_region);
    for (; record; record = board_record(board, record->previous)) {
        struct board_tally *tally =
            record->pid == pid || marked.result_owner == pid ? board_record(board, record->last_tally) : NULL;
        for (; tally; tally = board_record(board, tally->previous))
            if (tally->calls && count++ < room)
                lines[count - 1] = (struct line){record->name, tally};
    }
    return count;
}

static bool starts_region(const struct line *lines, size_t i)
{
    return i == 0 || compare_regions(&lines[i - 1], &lines[i]) != 0;
}

static void print_head(FILE *file, const struct line *lines, size_t count)
{
    size_t regions = 0;
    cpu_set_t cpus[8] = {0};
    for (size_t i = 0; i < count; i++) {
        regions += starts_region(lines, i);
        CPU_SET_S((size_t)lines[i].tally->cpu, sizeof cpus, cpus);
    }
    fprintf(file, "%d %zu %u\n", CPU_COUNT_S(sizeof cpus, cpus), regions, marked.board->orders.turns);
    for (size_t i = 0, id = 0; i < count; i++) {
        if (!starts_region(lines, i))
            continue;
        fprintf(file, "%zu:", id++);
        for (const char *at = lines[i].name; *at; at++)
            fputc((unsigned char)*at <= ' ' ? '_' : *at, file); // readers end a tag at white space
        fprintf(file, "-%u\n", lines[i].tally->turn);
    }
}

static int print_values(FILE *file, const struct line *lines, size_t count)
{
    double tick = board_tick_nanoseconds(&marked.board->orders);
    for (size_t i = 0, regions = 0; i < count;) {
        const struct line *line = &lines[i];
        bool first = starts_region(lines, i);
        struct sums *sums = new_sums();
        double *counts = calloc(marked.board->orders.term_count + 1, sizeof *counts);
        if (!sums || !counts) {
            free(sums), free(counts);
            return -ENOMEM;
        }
        for (regions += first; i < count && compare_lines(line, &lines[i]) == 0; i++)
            add_tally(sums, lines[i].tally, tick);
        uint32_t size = evaluate(sums, line->tally->turn, first, counts, marked.board->orders.term_count);
        fprintf(file, "%zu %u %d %llu %.9e %u", regions - 1, line->tally->turn, line->tally->cpu,
                (unsigned long long)sums->calls, sums->slots[SLOT_TIME] / 1e9, size);
        for (uint32_t n = 0; n < size; n++)
            fprintf(file, " %.15e", counts[n]);
        fputs(" \n", file);
        free(sums), free(counts);
    }
    return 0;
}

int marker_file_print(FILE *file)
{
    size_t room = list_lines(NULL, 0);
    struct line *lines = calloc(room + 1, sizeof *lines);
    if (!lines)
        return -ENOMEM;
    size_t count = list_lines(lines, room);
    count = count < room ? count : room;
    qsort(lines, count, sizeof *lines, compare_lines);
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), own = uselocale(plain); // no decimal commas
    print_head(file, lines, count);
    int status = print_values(file, lines, count);
    uselocale(own);
    freelocale(plain);
    free(lines);
    return fflush(file) != 0 || ferror(file) ? -errno : status;
}

static int write_in_place(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return -errno;
    int status = marker_file_print(file);
    return fclose(file) != 0 ? -errno : status;
}

int marker_file_write(const char *path)
{
    struct stat old;
    if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return write_in_place(path);
    char folder[PATH_MAX], spare[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    if (snprintf(spare, sizeof spare, "%slupe-%d", folder, gettid()) >= PATH_MAX)
        return -ENAMETOOLONG;
    int draft = draft_open(folder);
    if (draft < 0)
        return draft;
    FILE *file = fdopen(draft, "w");
    if (!file) {
        close(draft);
        return -ENOMEM;
    }
    int status = marker_file_print(file);
    status = status ? status : draft_publish(draft, path, spare);
    fclose(file);
    return status;
}

int regions_write(struct thread *self, struct errand *errand)
{
    (void)self;
    return marker_file_write(errand->name);
}

int regions_close(struct thread *self, struct errand *errand)
{
    (void)self, (void)errand;
    process_finish();
    return 0;
}
