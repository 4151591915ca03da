// Loads the machine's description with hwloc.
#pragma once

#include <hwloc.h>
#include <stdbool.h>

struct topology_request {
    const char *root; // read /sys and /proc under this folder; NULL for the running machine
    const char *xml;  // a saved topology to load instead
    bool devices;     // also find PCI devices, which takes longer
};

// Keeps the CPUs and nodes that a cgroup withholds. Returns 0 or a negative errno.
// The caller ends the topology with hwloc_topology_destroy.
int topology_load(hwloc_topology_t *topology, const struct topology_request *request);

// Whether the running CPU's data cache of that level holds all that the lower levels do: 1, 0, or -1 if
// unknown.
int topology_cache_is_inclusive(unsigned level);
