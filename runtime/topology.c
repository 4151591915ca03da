#include "topology.h"

#include <errno.h>
#include <stdlib.h>

// hwloc takes some settings only from the environment, and commands must not inherit them.
struct setting {
    const char *name, *value;
    bool lent;
};

static int discover(hwloc_topology_t *topology, const struct topology_request *request)
{
    if (hwloc_topology_init(topology) != 0)
        return -errno;
    // Without the second flag hwloc would visit every CPU in turn.
    hwloc_topology_set_flags(*topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
                                            HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    if (request->devices)
        hwloc_topology_set_io_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    errno = 0;
    if (hwloc_topology_load(*topology) == 0)
        return 0;
    int error = errno ? errno : EINVAL;
    hwloc_topology_destroy(*topology);
    return -error;
}

int topology_load(hwloc_topology_t *topology, const struct topology_request *request)
{
    struct setting settings[] = {
        {.name = "HWLOC_PLUGINS_PATH", .value = ""}, // plugins take longer to load than all the rest
        {.name = "HWLOC_FSROOT", .value = request->root},
        {.name = "HWLOC_COMPONENTS", .value = request->root ? "linux,stop" : NULL},
    };
    struct setting *end = settings + sizeof settings / sizeof *settings;
    for (struct setting *setting = settings; setting < end; setting++)
        if (setting->value && !getenv(setting->name))
            setting->lent = setenv(setting->name, setting->value, 0) == 0;
    int status = discover(topology, request);
    for (struct setting *setting = settings; setting < end; setting++)
        if (setting->lent)
            unsetenv(setting->name);
    return status;
}
