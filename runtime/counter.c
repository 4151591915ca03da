#include "counter.h"

#include "process.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int counter_open(const struct counter_request *request)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = request->type,
        .config = request->config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .inherit = request->inherit,
        .disabled = request->on_exec,
        .enable_on_exec = request->on_exec,
        .exclude_kernel = request->user_only,
        .exclude_hv = request->user_only,
    };
    for (;;) {
        long counter =
            syscall(SYS_perf_event_open, &attr, request->pid, request->cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (counter >= 0)
            return (int)counter;
        int error = errno;
        if (error != EMFILE || !process_raise_descriptor_limit())
            return -error;
    }
}

int counter_read(int counter, struct counter_reading *reading)
{
    ssize_t size = read(counter, reading, sizeof *reading);
    if (size < 0)
        return -errno;
    return size == sizeof *reading ? 0 : -ENODATA;
}
