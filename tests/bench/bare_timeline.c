// Usage: bare_timeline quiet|print COMMAND... The least that a timeline of 100 ms can do: sleep, read the
// software events of the group OS, and perhaps print them.
#include "runtime/counter.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const int events[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                                 PERF_COUNT_SW_PAGE_FAULTS_MAJ, PERF_COUNT_SW_CONTEXT_SWITCHES,
                                 PERF_COUNT_SW_CPU_MIGRATIONS};
    int gate[2], leader = -1;
    if (argc < 3 || pipe(gate) != 0)
        return 2;
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        _exit(read(gate[0], &leader, 1) == 0 ? execvp(argv[2], argv + 2) : 1);
    }
    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
        struct perf_event_attr attr = {
            .size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .config = events[i], .inherit = 1};
        attr.read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        int counter = (int)syscall(SYS_perf_event_open, &attr, child, -1, leader, 0);
        leader = i == 0 ? counter : leader;
    }
    close(gate[1]);
    bool prints = strcmp(argv[1], "print") == 0;
    struct counter_group_reading reading;
    struct pollfd ended = {.fd = (int)syscall(SYS_pidfd_open, child, 0), .events = POLLIN};
    while (poll(&ended, 1, 100) == 0)
        if (read(leader, &reading, sizeof reading) > 0 && prints) {
            printf("%10.4f %12.4f %12.4f\n", (double)reading.enabled / 1e9, (double)reading.values[0] / 1e6,
                   (double)reading.values[1]);
            fflush(stdout);
        }
    return waitpid(child, NULL, 0) != child;
}
