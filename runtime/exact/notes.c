#include "notes.h"

#include "guest.h"

#include <time.h>

struct notes *notes;

static uint64_t capacity(void)
{
    return sizes.slot_bytes - ledger_bank_bytes(&sizes);
}

static char *first_note(struct notes *of)
{
    return (char *)of + ledger_bank_bytes(&sizes);
}

static void append(struct notes *to, struct note *note, size_t bytes)
{
    note->bytes = round_up(bytes, 8);
    if (to->used + note->bytes > capacity())
        refuse("the translator ran out of room for its profile");
    memcpy(first_note(to) + to->used, note, bytes);
    __atomic_store_n((uint64_t *)&to->used, to->used + note->bytes, __ATOMIC_RELEASE);
}

static void note_file(uint64_t start, uint64_t end, uint64_t file_offset, struct file_identity identity,
                      const char *path)
{
    _Alignas(8) char buffer[sizeof(struct mapping_note) + PATH_BYTES];
    struct mapping_note *mapping = (struct mapping_note *)buffer;
    *mapping = (struct mapping_note){{NOTE_MAPPING, 0}, start, end, file_offset, identity};
    memcpy(mapping->path, path, strlen(path) + 1);
    append(notes, &mapping->note, sizeof *mapping + strlen(path) + 1);
}

void note_mapping(uint64_t start, uint64_t end, int fd, uint64_t file_offset)
{
    if (!keeps_notes())
        return;
    // Code in a file with no name, such as a JIT compiler's, is known by its address.
    struct stat file = {0};
    bool is_named = fd >= 0 && !SYS(fstat, fd, &file) && S_ISREG(file.st_mode) && file.st_nlink;
    char path[PATH_BYTES];
    path_of_descriptor(is_named ? fd : -1, path);
    note_file(start, end, file_offset, identity_of(&file), path);
}

void note_vdso(uint64_t start, uint64_t end)
{
    if (keeps_notes())
        note_file(start, end, 0, (struct file_identity){.bytes = end - start}, VDSO_PATH);
}

static enum site_role role_of(const struct step *step)
{
    const struct shape *shape = step_shape(step);
    if (step->shape < FIRST_DECODED_SHAPE)
        return ROLE_NO_INSTRUCTION;
    if (is_direct_jump(shape))
        return is_conditional(shape) ? ROLE_BRANCH : ROLE_JUMP;
    if (is_call(shape))
        return ROLE_CALL;
    if (shape->operation == OP_RETURN)
        return ROLE_RETURN;
    return shape->operation == OP_INDIRECT_JUMP ? ROLE_INDIRECT_JUMP : ROLE_PLAIN;
}

static void note_site(uint32_t site, const struct step *step)
{
    const struct shape *shape = step_shape(step);
    const struct work *work = shape->work;
    _Alignas(8) char buffer[sizeof(struct site_note) + (WORK_TERMS + WORK_UNIT_TERMS) * sizeof(book_term)];
    struct site_note *note = (struct site_note *)buffer;
    bool is_direct = shape->relative_bytes && !shape->rip_relative;
    *note = (struct site_note){
        .note.type = NOTE_SITE,
        .site = site,
        .flows_to = sites[site].flows_to,
        .role = role_of(step),
        .length = shape->length,
        .term_count = work->term_count,
        .unit_term_count = work->unit_term_count,
        .tells_taken = (sites[site].flows_to == site + 1) != step->inverted,
        .spins = sites[site].spins,
        .pc = step->pc,
        .target = is_direct ? relative_target(shape, step->bytes, step->pc) : 0,
    };
    book_term *term = note->terms;
    for (int i = 0; i < work->term_count; i++)
        *term++ = work->terms[i].amount << 8 | work->terms[i].kind;
    for (int i = 0; i < work->unit_term_count; i++)
        *term++ = work->unit_terms[i].amount << 8 | work->unit_terms[i].kind;
    append(notes, &note->note, (char *)term - buffer);
}

void note_block(const struct block *block, const struct plan *plan)
{
    for (int i = 0; i < plan->count; i++)
        note_site(block->first_site + i, &plan->steps[i]);
}

void note_counter(uint32_t counter, enum counter_meaning meaning, uint32_t reached, uint32_t left,
                  uint32_t branch)
{
    struct counter_note note = {{NOTE_COUNTER, 0}, counter, meaning, reached, left, branch};
    append(notes, &note.note, sizeof note);
}

bool notes_full(void)
{
    return keeps_notes() && notes->used > capacity() / 8 * 7;
}

static uint32_t unread_notes(void)
{
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < smaller(ledger->slots_used, sizes.slot_count); slot++)
        count += ledger->slots[slot].use == SLOT_FINISHED_NOTES;
    return count;
}

// The wait has an end, since the host may have been killed.
bool await_reader(void)
{
    const uint32_t most_unread = smaller(32, sizes.slot_count / 4), most_pauses = 1000;
    for (uint32_t i = 0; i < most_pauses && ledger->orders.sample_ns && unread_notes() > most_unread; i++)
        SYS(nanosleep, &((struct timespec){0, 2000000}));
    return ledger->orders.sample_ns;
}

static struct note *note_at(struct notes *of, uint64_t offset)
{
    return (struct note *)(first_note(of) + offset);
}

// A file matters while code is at its addresses, and the absence of one while it hides a file that was kept.
static bool still_matters(struct notes *kept, const struct mapping_note *mapping)
{
    if (*mapping->path)
        return regions_overlap(mapping->start, mapping->end);
    for (uint64_t at = 0; at < kept->used; at += larger(note_at(kept, at)->bytes, 8)) {
        const struct mapping_note *earlier = (struct mapping_note *)note_at(kept, at);
        if (*earlier->path && earlier->start < mapping->end && mapping->start < earlier->end)
            return true;
    }
    return false;
}

void notes_copy(struct notes *to, bool mappings_only)
{
    if (!mappings_only) {
        memcpy(first_note(to), first_note(notes), notes->used);
        to->used = notes->used;
        return;
    }
    for (uint64_t at = 0; at < notes->used;) {
        struct note *note = note_at(notes, at);
        if (note->type == NOTE_MAPPING && still_matters(to, (struct mapping_note *)note))
            append(to, note, note->bytes);
        at += larger(note->bytes, 8);
    }
}
