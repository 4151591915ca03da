#include "gpu.h"

#include "nvml.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static void *library;

// An older driver lacks some functions, so each is looked up when it is called.
#define CALL(name, parameters, ...)                                  \
    __extension__({                                                  \
        __typeof__(int parameters) *function = dlsym(library, name); \
        function ? function(__VA_ARGS__) : NVML_NO_FUNCTION;         \
    })

// How a function delivers: into 32 or 64-bit fields, of which `which` is one, or for the selector `which`.
enum shape { NARROW, WIDE, SELECTED };

struct gpu_reading {
    const char *name, *function;
    enum shape shape;
    int which;
    double unit;
};

static const struct gpu_reading readings[] = {
    {"energy", "nvmlDeviceGetTotalEnergyConsumption", WIDE, 0, 1e-3},
    {"power", "nvmlDeviceGetPowerUsage", NARROW, 0, 1e-3},
    {"power_limit", "nvmlDeviceGetEnforcedPowerLimit", NARROW, 0, 1e-3},
    {"temperature", "nvmlDeviceGetTemperature", SELECTED, 0, 1},
    {"clock", "nvmlDeviceGetClockInfo", SELECTED, 1, 1e6},
    {"max_clock", "nvmlDeviceGetMaxClockInfo", SELECTED, 1, 1e6},
    {"memory_clock", "nvmlDeviceGetClockInfo", SELECTED, 2, 1e6},
    {"max_memory_clock", "nvmlDeviceGetMaxClockInfo", SELECTED, 2, 1e6},
    {"memory", "nvmlDeviceGetMemoryInfo", WIDE, 0, 1},
    {"memory_used", "nvmlDeviceGetMemoryInfo", WIDE, 2, 1},
    {"bus_width", "nvmlDeviceGetMemoryBusWidth", NARROW, 0, 1},
    {"utilization", "nvmlDeviceGetUtilizationRates", NARROW, 0, 1},
    {"memory_utilization", "nvmlDeviceGetUtilizationRates", NARROW, 1, 1},
    {"pcie_send_rate", "nvmlDeviceGetPcieThroughput", SELECTED, 0, 1024},
    {"pcie_receive_rate", "nvmlDeviceGetPcieThroughput", SELECTED, 1, 1024},
};

// Threads that the library starts inherit the mask, and must not take this process's signals.
static int initialize(void)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    int status = CALL("nvmlInit_v2", (void));
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return status;
}

int gpu_start(unsigned *count)
{
    static int status = -1;
    if (status < 0) {
        library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
        status = library ? initialize() : NVML_NO_LIBRARY;
    }
    return status != NVML_OK ? status : CALL("nvmlDeviceGetCount_v2", (unsigned *), count);
}

const char *gpu_problem(int status)
{
    const char *(*describe)(int) = library ? dlsym(library, "nvmlErrorString") : NULL;
    return describe ? describe(status) : "libnvidia-ml.so.1 cannot be loaded";
}

int gpu_open(unsigned index, void **device)
{
    return CALL("nvmlDeviceGetHandleByIndex_v2", (unsigned, void **), index, device);
}

void gpu_identify(void *device, struct gpu_identity *identity)
{
    *identity = (struct gpu_identity){0};
    CALL("nvmlDeviceGetName", (void *, char *, unsigned), device, identity->name, GPU_TEXT_SIZE);
    CALL("nvmlDeviceGetUUID", (void *, char *, unsigned), device, identity->uuid, GPU_TEXT_SIZE);
    CALL("nvmlDeviceGetCudaComputeCapability", (void *, int *, int *), device, &identity->major,
         &identity->minor);
    CALL("nvmlDeviceGetCpuAffinity", (void *, unsigned, unsigned long *), device, GPU_MASK_WORDS,
         identity->near_cpus);
    struct nvml_pci pci;
    if (CALL("nvmlDeviceGetPciInfo_v3", (void *, struct nvml_pci *), device, &pci) == NVML_OK)
        snprintf(identity->address, GPU_TEXT_SIZE, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
    struct nvml_activity_support support = {.version = 1};
    identity->has_activity = CALL("nvmlGpmQueryDeviceSupport", (void *, struct nvml_activity_support *),
                                  device, &support) == NVML_OK &&
                             support.supported;
}

const struct gpu_reading *gpu_find_reading(const char *name)
{
    for (size_t i = 0; i < sizeof readings / sizeof *readings; i++)
        if (strcmp(readings[i].name, name) == 0)
            return &readings[i];
    return NULL;
}

int gpu_read(void *device, const struct gpu_reading *reading, double *value)
{
    unsigned narrow[2] = {0};
    unsigned long long wide[3] = {0};
    int status;
    if (reading->shape == SELECTED) {
        status = CALL(reading->function, (void *, int, unsigned *), device, reading->which, narrow);
        *value = narrow[0];
    } else if (reading->shape == NARROW) {
        status = CALL(reading->function, (void *, unsigned *), device, narrow);
        *value = narrow[reading->which];
    } else {
        status = CALL(reading->function, (void *, unsigned long long *), device, wide);
        *value = (double)wide[reading->which];
    }
    *value *= reading->unit;
    return status;
}

int gpu_snapshot(void *device, void **snapshot)
{
    int status = CALL("nvmlGpmSampleAlloc", (void **), snapshot);
    return status != NVML_OK ? status : CALL("nvmlGpmSampleGet", (void *, void *), device, *snapshot);
}

void gpu_free_snapshot(void *snapshot)
{
    CALL("nvmlGpmSampleFree", (void *), snapshot);
}

int gpu_activity(void *first, void *second, unsigned metric, double *value)
{
    struct nvml_metrics request = {
        .version = 1, .count = 1, .first = first, .second = second, .metrics[0].id = metric};
    int status = CALL("nvmlGpmMetricsGet", (struct nvml_metrics *), &request);
    *value = request.metrics[0].value;
    return status != NVML_OK ? status : request.metrics[0].status;
}
