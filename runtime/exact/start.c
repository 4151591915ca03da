// The translator's start: maps the program as the kernel would have, on the stack that the kernel built.
#include "allowance.h"
#include "exec.h"
#include "guest.h"
#include "linker.h"
#include "model/model.h"
#include "notes.h"
#include "sampling.h"
#include "signals.h"
#include "syscalls.h"

#include <fcntl.h>
#include <linux/prctl.h>
#include <sys/resource.h>

enum { HAS_FS_INSTRUCTIONS = 2, FIRST_FLAGS = 0x202 };

struct orders {
    long ledger_fd, program_fd, old_book;
    char path[PATH_BYTES];
};

static Elf64_auxv_t *auxiliary_vector;

static uint64_t *auxiliary(uint64_t type)
{
    static uint64_t absent;
    for (Elf64_auxv_t *entry = auxiliary_vector; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == type)
            return &entry->a_un.a_val;
    return &absent;
}

// Takes the last LEDGER_VARIABLE out of the environment.
static void take_orders(char **environment, struct orders *orders)
{
    char **found = NULL, **end = environment;
    for (; *end; end++)
        if (starts_with(*end, LEDGER_VARIABLE "="))
            found = end;
    if (!found)
        refuse("this is the translator that `lupe perfctr --source exact` starts; it is not run by hand");
    const char *text = *found + sizeof LEDGER_VARIABLE;
    for (size_t i = 0; *text && *text != ',' && i < sizeof ledger_path - 1; i++)
        ledger_path[i] = *text++;
    text += *text == ',';
    orders->ledger_fd = parse_number(&text);
    text += *text == ',';
    orders->program_fd = parse_number(&text);
    text += *text == ',';
    orders->old_book = parse_number(&text);
    format(orders->path, sizeof orders->path, "%s", text + (*text == ','));
    memset(*found, 0, strlen(*found));

    Elf64_auxv_t *last = (Elf64_auxv_t *)(end + 1);
    while (last->a_type != AT_NULL)
        last++;
    memmove(found, found + 1, (char *)(last + 1) - (char *)(found + 1));
    auxiliary_vector = (Elf64_auxv_t *)end;
}

// In the place of AT_FLAGS, whose value of zero is also what its absence means.
static void announce_translation(void)
{
    Elf64_auxv_t *entry = auxiliary_vector;
    while (entry->a_type != AT_FLAGS && entry->a_type != AT_NULL)
        entry++;
    if (entry->a_type == AT_FLAGS)
        *entry = (Elf64_auxv_t){LEDGER_AUXILIARY_KEY, {wanted_kinds}};
}

static void load(struct image *image, const char *name)
{
    bool is_movable = image->header.e_type == ET_DYN;
    if (!image_map(image, is_movable ? room_near_cache(image->high - image->low + HUGE_PAGE_BYTES) : 0))
        REFUSE("%s cannot be mapped into memory", name);
    for (int i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t start = round_down(image->bias + segment->p_vaddr, PAGE_BYTES);
        uint64_t end = round_up(image->bias + segment->p_vaddr + segment->p_memsz, PAGE_BYTES);
        if (segment->p_type != PT_LOAD)
            continue;
        regions_map(start, end, segment_protection(segment), false, true);
        if (segment->p_flags & PF_X)
            note_mapping(start, end, image->fd, round_down(segment->p_offset, PAGE_BYTES));
    }
    SYS(close, image->fd);
}

static uint64_t address_of_segment_table(const struct image *image)
{
    for (int i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && image->header.e_phoff - segment->p_offset < segment->p_filesz)
            return image->bias + segment->p_vaddr + image->header.e_phoff - segment->p_offset;
    }
    return image->bias;
}

// Returns the first instruction's address.
static uint64_t load_program(struct image *program, const char *path)
{
    char interpreter_path[PATH_BYTES];
    bool is_dynamic = image_interpreter(program, interpreter_path);
    path_of_descriptor(program->fd, program_path);
    load(program, path);
    *auxiliary(AT_PHDR) = address_of_segment_table(program);
    *auxiliary(AT_PHNUM) = program->header.e_phnum;
    *auxiliary(AT_ENTRY) = program->bias + program->header.e_entry;
    *auxiliary(AT_EXECFN) = (uint64_t)path;
    announce_translation();
    if (!is_dynamic)
        return *auxiliary(AT_ENTRY);
    struct image interpreter;
    if (image_read(&interpreter, (int)SYS(open, interpreter_path, O_RDONLY)))
        REFUSE("the loader %s of %s cannot be read", interpreter_path, path);
    load(&interpreter, interpreter_path);
    *auxiliary(AT_BASE) = interpreter.bias;
    return interpreter.bias + interpreter.header.e_entry;
}

static void describe_stack(const struct image *program, uint64_t pointer)
{
    const uint64_t deepest = 1ULL << 32;
    struct rlimit limit = {0};
    SYS(getrlimit, RLIMIT_STACK, &limit);
    stack_top = round_up(*auxiliary(AT_EXECFN), PAGE_BYTES);
    stack_bottom = round_down(stack_top - smaller(limit.rlim_cur, deepest), PAGE_BYTES);
    const Elf64_Phdr *wish = image_segment(program, PT_GNU_STACK);
    if (wish && wish->p_flags & PF_X) {
        int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
        uint64_t page = round_down(pointer, PAGE_BYTES);
        SYS(mprotect, page, stack_top - page, protection | PROT_GROWSDOWN);
        regions_map(stack_bottom, stack_top, protection, false, false);
    }
}

static void describe_vdso(void)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)*auxiliary(AT_SYSINFO_EHDR);
    syscalls_start(vdso);
    if (!vdso)
        return;
    const Elf64_Phdr *code = (const Elf64_Phdr *)((const char *)vdso + vdso->e_phoff);
    uint64_t end = round_up((uint64_t)vdso + code->p_memsz, PAGE_BYTES);
    regions_map((uint64_t)vdso, end, PROT_EXEC, false, true);
    note_vdso((uint64_t)vdso, end);
}

static void check_processor(void)
{
    const uint32_t sse4_2 = 1U << 20, popcnt = 1U << 23, xsave = 1U << 27;
    if (~cpuid(1, 0).ecx & (sse4_2 | popcnt | xsave))
        refuse("the translator needs a processor with SSE4.2, POPCNT and XSAVE");
}

static void name_process(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    SYS(prctl, PR_SET_NAME, name);
}

static size_t code_bytes_within(uint64_t address_limit)
{
    const uint64_t plenty = 1ULL << 36;
    return address_limit < plenty ? 16 << 20 : 256 << 20;
}

static void start_translating(const struct image *program, size_t code_bytes)
{
    allowance_change((int64_t)(code_bytes + code_bytes / 2));
    cache_start(program->header.e_type == ET_EXEC ? program->high : 0, code_bytes);
    load_decoder();
    shapes_start(wanted_kinds, code_bytes / 4, *auxiliary(AT_HWCAP2) & HAS_FS_INSTRUCTIONS);
}

// The host names the command by its path. A script then needs other arguments, hence another exec.
static void open_command(struct thread *thread, struct target *target, const char *path, char **argv,
                         char **envp)
{
    find_target(target, AT_FDCWD, path, 0);
    const char *file = target->word_count ? target->words[target->word_count - 1] : path;
    if (target->obstacle)
        REFUSE("%s %s", file, target->obstacle);
    if (!target->error && target->word_count)
        target->error = exec_translated(thread, target, -1, path, (uint64_t)argv, (uint64_t)envp);
    if (target->error == NOT_STARTED)
        die_of(thread, (int)thread->context.pending);
    if (target->error) {
        ledger->start_error = (int32_t)-target->error;
        REFUSE("%s cannot be started", file);
    }
}

_Noreturn void start(uint64_t *stack);

void start(uint64_t *stack)
{
    static struct orders orders;
    static struct target target;
    relocate_translator();
    char **argv = (char **)(stack + 1), **envp = argv + stack[0] + 1;
    take_orders(envp, &orders);
    ledger_open(ledger_path, orders.ledger_fd);
    size_t code_bytes = code_bytes_within(allowance_start());
    check_processor();
    accounts_start(orders.old_book);
    if (is_modelling())
        model_start(code_bytes);
    struct thread *thread = thread_create();
    thread_attach(thread);
    actions_start(thread);
    if (orders.program_fd < 0)
        open_command(thread, &target, orders.path, argv, envp);
    else if (image_read(&target.image, (int)orders.program_fd))
        REFUSE("%s changed while it was being started", orders.path);
    start_translating(&target.image, code_bytes);
    describe_stack(&target.image, (uint64_t)stack);
    describe_vdso();
    name_process(orders.path);
    thread->pc = load_program(&target.image, orders.path);
    thread->context.registers[RSP] = (uint64_t)stack;
    thread->context.flags = FIRST_FLAGS;
    sampling_start(thread);
    enter_cache(thread);
    run_thread();
}
