// The part of the interface of NVIDIA's management library that Lupe calls. The library is loaded at run
// time.
#pragma once

enum { NVML_OK = 0, NVML_NO_LIBRARY = 12, NVML_NO_FUNCTION = 13 };

// The header's array has grown with each release, and the library may clear all of it.
enum { NVML_METRIC_ROOM = 1024 };

struct nvml_pci {
    char short_name[16];
    unsigned domain, bus, device, model, subsystem;
    char name[32];
};

struct nvml_activity_support {
    unsigned version, supported;
};

struct nvml_metric {
    unsigned id;
    int status;
    double value;
    char *names[3];
};

struct nvml_metrics {
    unsigned version, count;
    void *first, *second;
    struct nvml_metric metrics[NVML_METRIC_ROOM];
};
