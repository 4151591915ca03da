#include "counter.h"

#include "process.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 64 }; // for the files that are opened after the last counter

static int open_attr(struct perf_event_attr *attr, const struct counter_request *request)
{
    int leader = request->leader ? *request->leader : -1;
    for (;;) {
        long counter =
            syscall(SYS_perf_event_open, attr, request->pid, request->cpu, leader, PERF_FLAG_FD_CLOEXEC);
        int error = errno;
        if (counter >= 0 && counter + SPARE_DESCRIPTORS >= sysconf(_SC_OPEN_MAX))
            process_raise_descriptor_limit();
        if (counter >= 0)
            return (int)counter;
        if (error != EMFILE || !process_raise_descriptor_limit())
            return -error;
    }
}

int counter_open(const struct counter_request *request)
{
    // The kernel leaves a disabled member out when it tests whether a group fits.
    bool leads = !request->leader;
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = request->type,
        .config = request->config[0],
        .config1 = request->config[1],
        .config2 = request->config[2],
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (request->whole_group ? PERF_FORMAT_GROUP : 0),
        .inherit = request->inherit,
        .inherit_stat = request->by_thread,
        .disabled = leads && (request->on_exec || request->stopped),
        .enable_on_exec = leads && request->on_exec,
        .exclude_user = request->kernel_only,
        .exclude_kernel = request->user_only,
        .exclude_hv = request->user_only,
    };
    return open_attr(&attr, request);
}

int counter_enable(int counter, bool on)
{
    return ioctl(counter, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0 ? -errno : 0;
}

int counter_read(int counter, struct counter_reading *reading)
{
    ssize_t size = read(counter, reading, sizeof *reading);
    if (size < 0)
        return -errno;
    return size == sizeof *reading ? 0 : -ENODATA;
}

int counter_read_group(int leader, struct counter_group_reading *reading)
{
    enum { PATIENCE = 1000, PAUSE_MICROSECONDS = 100 };
    // While a thread starts or ends, its copy of the group is in pieces, and the kernel answers ECHILD.
    for (int attempt = 0; attempt < PATIENCE; attempt++) {
        ssize_t size = read(leader, reading, sizeof *reading);
        if (size >= 0)
            return size > (ssize_t)offsetof(struct counter_group_reading, values) ? 0 : -ENODATA;
        if (errno != ECHILD)
            return -errno;
        usleep(PAUSE_MICROSECONDS);
    }
    return -ECHILD;
}

int counter_map(int counter, size_t pages, struct counter_ring *ring)
{
    size_t size = (pages + 1) * (size_t)getpagesize();
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    *ring = (struct counter_ring){mapping, size};
    return 0;
}

void counter_unmap(struct counter_ring *ring)
{
    if (ring->mapping)
        munmap(ring->mapping, ring->size);
    ring->mapping = NULL;
}

static bool run_empty_child(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork): the child only exits
    if (child == 0)
        _exit(0);
    return child > 0 && (TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) > 0 || errno == ECHILD);
}

bool counter_records_threads(void)
{
    struct counter_request request = {.type = PERF_TYPE_SOFTWARE,
                                      .config = {PERF_COUNT_SW_DUMMY},
                                      .cpu = sched_getcpu(),
                                      .user_only = true};
    int anchor = counter_open(&request); // keeps the kernel from swapping the child's events for ours
    request.inherit = request.by_thread = true;
    int counter = counter_open(&request);
    struct counter_ring ring = {0};
    struct counter_thread thread;
    bool records = anchor >= 0 && counter >= 0 && counter_map(counter, 1, &ring) == 0 && run_empty_child() &&
                   counter_next_thread(&ring, &thread) == 1;
    counter_unmap(&ring);
    if (counter >= 0)
        close(counter);
    if (anchor >= 0)
        close(anchor);
    return records;
}

// A record may wrap round the end of the buffer.
static void copy_out(const struct perf_event_mmap_page *page, uint64_t at, void *into, size_t size)
{
    const char *data = (const char *)page + page->data_offset;
    size_t start = at % page->data_size, room = page->data_size - start, first = size < room ? size : room;
    memcpy(into, data + start, first);
    memcpy((char *)into + first, data, size - first);
}

int counter_next_thread(struct counter_ring *ring, struct counter_thread *thread)
{
    struct perf_event_mmap_page *page = ring->mapping;
    if (!page)
        return 0;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    struct perf_event_header header;
    // The kernel reports a loss only with the next record that fits, and there may be none.
    if (head - page->data_tail + sizeof header + sizeof *thread >= page->data_size)
        return -ENOBUFS;
    while (page->data_tail < head) {
        copy_out(page, page->data_tail, &header, sizeof header);
        if (header.type == PERF_RECORD_LOST || header.size < sizeof header)
            return -ENOBUFS;
        if (header.type == PERF_RECORD_READ)
            copy_out(page, page->data_tail + sizeof header, thread, sizeof *thread);
        __atomic_store_n(&page->data_tail, page->data_tail + header.size, __ATOMIC_RELEASE);
        if (header.type == PERF_RECORD_READ)
            return 1;
    }
    return 0;
}
