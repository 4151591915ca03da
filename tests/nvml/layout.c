// Compares runtime/nvml.h with NVIDIA's own header. Compiling it is the test.
#include "runtime/nvml.h"

#if __has_include(<nvml.h>)
#include <nvml.h>
#include <stddef.h>

#define SAME(own, field, theirs, member) \
    _Static_assert(offsetof(struct own, field) == offsetof(theirs, member), #field)
#define TAKES(name, ...) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), nvmlReturn_t(__VA_ARGS__)), #name)

_Static_assert(sizeof(struct nvml_pci) == sizeof(nvmlPciInfo_t), "PCI");
SAME(nvml_pci, domain, nvmlPciInfo_t, domain);
SAME(nvml_pci, bus, nvmlPciInfo_t, bus);
SAME(nvml_pci, device, nvmlPciInfo_t, device);
SAME(nvml_activity_support, supported, nvmlGpmSupport_t, isSupportedDevice);
_Static_assert(sizeof(struct nvml_metric) == sizeof(nvmlGpmMetric_t), "a metric");
SAME(nvml_metric, status, nvmlGpmMetric_t, nvmlReturn);
SAME(nvml_metric, value, nvmlGpmMetric_t, value);
_Static_assert(sizeof(struct nvml_metrics) >= sizeof(nvmlGpmMetricsGet_t), "all metrics");
SAME(nvml_metrics, count, nvmlGpmMetricsGet_t, numMetrics);
SAME(nvml_metrics, first, nvmlGpmMetricsGet_t, sample1);
SAME(nvml_metrics, second, nvmlGpmMetricsGet_t, sample2);
SAME(nvml_metrics, metrics, nvmlGpmMetricsGet_t, metrics);
_Static_assert(sizeof(nvmlMemory_t) == 24 && offsetof(nvmlMemory_t, used) == 16, "memory");
_Static_assert(sizeof(nvmlUtilization_t) == 8 && offsetof(nvmlUtilization_t, memory) == 4, "utilization");

_Static_assert((int)NVML_NO_LIBRARY == NVML_ERROR_LIBRARY_NOT_FOUND, "a code");
_Static_assert((int)NVML_NO_FUNCTION == NVML_ERROR_FUNCTION_NOT_FOUND, "a code");
_Static_assert(NVML_GPM_METRICS_GET_VERSION == 1 && NVML_GPM_SUPPORT_VERSION == 1, "versions");
_Static_assert(NVML_CLOCK_SM == 1 && NVML_CLOCK_MEM == 2 && NVML_TEMPERATURE_GPU == 0, "selectors");
_Static_assert(NVML_PCIE_UTIL_TX_BYTES == 0 && NVML_PCIE_UTIL_RX_BYTES == 1, "directions");

TAKES(nvmlDeviceGetCount_v2, unsigned *);
TAKES(nvmlDeviceGetHandleByIndex_v2, unsigned, nvmlDevice_t *);
TAKES(nvmlDeviceGetName, nvmlDevice_t, char *, unsigned);
TAKES(nvmlDeviceGetUUID, nvmlDevice_t, char *, unsigned);
TAKES(nvmlDeviceGetCudaComputeCapability, nvmlDevice_t, int *, int *);
TAKES(nvmlDeviceGetCpuAffinity, nvmlDevice_t, unsigned, unsigned long *);
TAKES(nvmlDeviceGetPciInfo_v3, nvmlDevice_t, nvmlPciInfo_t *);
TAKES(nvmlDeviceGetTotalEnergyConsumption, nvmlDevice_t, unsigned long long *);
TAKES(nvmlDeviceGetPowerUsage, nvmlDevice_t, unsigned *);
TAKES(nvmlDeviceGetEnforcedPowerLimit, nvmlDevice_t, unsigned *);
TAKES(nvmlDeviceGetTemperature, nvmlDevice_t, nvmlTemperatureSensors_t, unsigned *);
TAKES(nvmlDeviceGetClockInfo, nvmlDevice_t, nvmlClockType_t, unsigned *);
TAKES(nvmlDeviceGetMaxClockInfo, nvmlDevice_t, nvmlClockType_t, unsigned *);
TAKES(nvmlDeviceGetMemoryInfo, nvmlDevice_t, nvmlMemory_t *);
TAKES(nvmlDeviceGetMemoryBusWidth, nvmlDevice_t, unsigned *);
TAKES(nvmlDeviceGetUtilizationRates, nvmlDevice_t, nvmlUtilization_t *);
TAKES(nvmlDeviceGetPcieThroughput, nvmlDevice_t, nvmlPcieUtilCounter_t, unsigned *);
TAKES(nvmlGpmQueryDeviceSupport, nvmlDevice_t, nvmlGpmSupport_t *);
TAKES(nvmlGpmSampleAlloc, nvmlGpmSample_t *);
TAKES(nvmlGpmSampleGet, nvmlDevice_t, nvmlGpmSample_t);
TAKES(nvmlGpmSampleFree, nvmlGpmSample_t);
TAKES(nvmlGpmMetricsGet, nvmlGpmMetricsGet_t *);
#endif
