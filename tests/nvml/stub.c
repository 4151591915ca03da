// Stands in for NVIDIA's management library. It writes structures by their offsets, so that it also checks
// runtime/nvml.h.
//
// $STUB_GPUS has a letter for each GPU: H counts activity and energy, A only energy, P neither, and X is
// lost. GPU i takes 100 (i + 1) watts, and activity metric m is m + i. $STUB_FAILURE makes the start fail
// with that code, and all GPUs are lost while the file $STUB_LOST exists.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { OK, UNINITIALIZED, INVALID, UNSUPPORTED, LOST = 15 };

struct snapshot {
    double time;
    unsigned index;
};

static const char *kinds;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static unsigned index_of(const char *device)
{
    return device - kinds;
}

static int health(void)
{
    const char *flag = getenv("STUB_LOST");
    return flag && access(flag, F_OK) == 0 ? LOST : OK;
}

static int give(unsigned *place, unsigned value)
{
    *place = value;
    return health();
}

const char *nvmlErrorString(int code)
{
    return code == UNSUPPORTED ? "Not Supported" : code == LOST ? "GPU is lost" : "Unknown Error";
}

int nvmlInit_v2(void)
{
    const char *failure = getenv("STUB_FAILURE");
    kinds = getenv("STUB_GPUS");
    return failure ? (int)strtol(failure, NULL, 10) : OK;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = kinds ? strlen(kinds) : 0;
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **device)
{
    if (!kinds || index >= strlen(kinds))
        return INVALID;
    *device = kinds + index;
    return **device == 'X' ? LOST : OK;
}

int nvmlDeviceGetName(const char *device, char *name, unsigned size)
{
    snprintf(name, size, "Stub %c100", *device);
    return OK;
}

int nvmlDeviceGetUUID(const char *device, char *uuid, unsigned size)
{
    snprintf(uuid, size, "GPU-%08u", index_of(device));
    return OK;
}

int nvmlDeviceGetCudaComputeCapability(const char *device, int *major, int *minor)
{
    *major = *device == 'H' ? 9 : *device == 'A' ? 8 : 6;
    *minor = 0;
    return OK;
}

int nvmlDeviceGetCpuAffinity(const char *device, unsigned words, unsigned long *mask)
{
    memset(mask, 0, words * sizeof *mask);
    mask[0] = 1UL << index_of(device);
    return OK;
}

int nvmlDeviceGetPciInfo_v3(const char *device, unsigned fields[17])
{
    memset(fields, 0, 68);
    fields[5] = 0x34 + 2 * index_of(device); // the bus
    return OK;
}

int nvmlDeviceGetMemoryInfo(const char *device, uint64_t sizes[3])
{
    sizes[0] = UINT64_C(80) << 30;
    sizes[2] = UINT64_C(5000000000) * (index_of(device) + 1);
    sizes[1] = sizes[0] - sizes[2];
    return health();
}

int nvmlDeviceGetMemoryBusWidth(const char *device, unsigned *bits)
{
    return *device == 'P' ? UNSUPPORTED : give(bits, 5120);
}

int nvmlDeviceGetClockInfo(const char *device, int type, unsigned *megahertz)
{
    return give(megahertz, type == 1 ? 1400 + 100 * index_of(device) : type == 2 ? 2600 : 1);
}

int nvmlDeviceGetMaxClockInfo(const char *device, int type, unsigned *megahertz)
{
    return give(megahertz, type == 1 ? 1980 - index_of(device) : type == 2 ? 2619 : 1);
}

int nvmlDeviceGetPowerUsage(const char *device, unsigned *milliwatts)
{
    return give(milliwatts, 100000 * (index_of(device) + 1));
}

int nvmlDeviceGetEnforcedPowerLimit(const char *device, unsigned *milliwatts)
{
    return give(milliwatts, *device == 'H' ? 700000 : 250000);
}

int nvmlDeviceGetTotalEnergyConsumption(const char *device, uint64_t *millijoules)
{
    *millijoules = (UINT64_C(1) << 40) + (uint64_t)(now() * 100000 * (index_of(device) + 1));
    return *device == 'P' ? UNSUPPORTED : health();
}

int nvmlDeviceGetTemperature(const char *device, int sensor, unsigned *celsius)
{
    return sensor == 0 ? give(celsius, 60 + index_of(device)) : INVALID;
}

int nvmlDeviceGetUtilizationRates(const char *device, unsigned rates[2])
{
    rates[1] = 30;
    return give(&rates[0], 90 + index_of(device));
}

int nvmlDeviceGetPcieThroughput(const char *device, int direction, unsigned *kibibytes)
{
    usleep(20000);
    return give(kibibytes, (direction == 0 ? 1000 : 3000) + index_of(device));
}

int nvmlGpmQueryDeviceSupport(const char *device, unsigned fields[2])
{
    return fields[0] == 1 ? give(&fields[1], *device == 'H') : INVALID;
}

int nvmlGpmSampleAlloc(struct snapshot **snapshot)
{
    *snapshot = calloc(1, sizeof **snapshot);
    return OK;
}

int nvmlGpmSampleFree(struct snapshot *snapshot)
{
    free(snapshot);
    return OK;
}

int nvmlGpmSampleGet(const char *device, struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){now(), index_of(device)};
    return *device == 'H' ? health() : UNSUPPORTED;
}

int nvmlGpmMetricsGet(char *request)
{
    const unsigned *head = (unsigned *)request;
    const struct snapshot *first = *(struct snapshot **)(request + 8),
                          *second = *(struct snapshot **)(request + 16);
    if (head[0] != 1 || second->time - first->time < 0.099 || first->index != second->index)
        return INVALID;
    for (unsigned i = 0; i < head[1]; i++) {
        char *entry = request + 24 + 40 * i;
        unsigned metric = *(unsigned *)entry;
        *(int *)(entry + 4) = metric >= 60 ? UNSUPPORTED : OK; // it has no NVLink
        *(double *)(entry + 8) = metric + first->index;
    }
    return OK;
}
