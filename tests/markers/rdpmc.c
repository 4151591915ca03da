// Reads a group through mapped pages. No machine need have a PMU: the fault that rdpmc raises is answered
// here.
#include "runtime/marker/state.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

struct marked_process marked;

#ifdef __x86_64__
enum { UNLIKELY_COUNTER = 0x7000 }; // so that the instruction faults on a real PMU too

static struct perf_event_mmap_page pages[2];
static uint64_t counters[2];
static int faults, reschedule_at;

static void emulate_rdpmc(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t value = counters[registers[REG_RCX] - UNLIKELY_COUNTER];
    registers[REG_RAX] = (uint32_t)value;
    registers[REG_RDX] = (greg_t)(value >> 32);
    registers[REG_RIP] += 2;
    if (++faults == reschedule_at) { // the kernel folds the counter into the offset
        pages[0].lock += 2;
        pages[0].offset += 1000;
    }
}

#define CHECK(condition) \
    ((condition) ? 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1), 0))

int main(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = emulate_rdpmc, .sa_flags = SA_SIGINFO}, NULL);
    for (uint32_t i = 0; i < 2; i++)
        pages[i] = (struct perf_event_mmap_page){.index = UNLIKELY_COUNTER + i + 1,
                                                 .cap_user_rdpmc = 1,
                                                 .cap_user_time = 1,
                                                 .pmc_width = 48,
                                                 .time_enabled = 700,
                                                 .time_running = 300,
                                                 .time_offset = 11};
    // A counter runs up from minus its period, and the offset makes up for that.
    counters[0] = ((uint64_t)1 << 48) - 100, pages[0].offset = 5100;
    counters[1] = (uint64_t)1 << 40, pages[1].offset = 1;
    struct open_group group = {.order = &(struct board_group){.size = 2}, .pages = {&pages[0], &pages[1]}};
    uint64_t slots[GROUP_VALUES + 2];
    CHECK(group_read_directly(&group, slots) && faults == 2);
    CHECK(slots[GROUP_VALUES] == 5000 && slots[GROUP_VALUES + 1] == ((uint64_t)1 << 40) + 1);
    CHECK(slots[GROUP_ENABLED] == 711 && slots[GROUP_RUNNING] == 311);

    reschedule_at = 3;
    CHECK(group_read_directly(&group, slots) && faults == 5 && slots[GROUP_VALUES] == 6000);

    pages[0].time_mult = 3, pages[0].time_shift = 2;
    uint64_t before = __builtin_ia32_rdtsc() * 3 / 4;
    CHECK(group_read_directly(&group, slots));
    CHECK(slots[GROUP_RUNNING] - 311 >= before &&
          slots[GROUP_RUNNING] - 311 <= __builtin_ia32_rdtsc() * 3 / 4);

    pages[1].index = 0;
    CHECK(!group_read_directly(&group, slots));
    faults = 0, pages[0].cap_user_rdpmc = 0;
    CHECK(!group_read_directly(&group, slots) && faults == 0);
    return 0;
}
#else
int main(void)
{
    puts("rdpmc is an instruction of x86-64");
    return 77;
}
#endif
