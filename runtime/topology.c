#include "topology.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

// hwloc takes some settings only from the environment, and commands must not inherit them.
struct setting {
    const char *name, *value;
    bool lent;
};

static int discover(hwloc_topology_t *topology, const struct topology_request *request)
{
    if (hwloc_topology_init(topology) != 0)
        return -errno;
    // Without this flag hwloc would visit every CPU in turn. With it, it refuses a recording of that visit
    // too.
    unsigned long stay = getenv("HWLOC_CPUID_PATH") ? 0 : HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
    hwloc_topology_set_flags(*topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | stay);
    hwloc_topology_set_icache_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(*topology, HWLOC_OBJ_MEMCACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (request->devices)
        hwloc_topology_set_type_filter(*topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    errno = 0;
    const char *xml = request->xml;
    if ((!xml || hwloc_topology_set_xmlbuffer(*topology, xml, (int)strlen(xml) + 1) == 0) &&
        hwloc_topology_load(*topology) == 0)
        return 0;
    int error = errno ? errno : EINVAL;
    hwloc_topology_destroy(*topology);
    return -error;
}

int topology_load(hwloc_topology_t *topology, const struct topology_request *request)
{
    // Left to itself, hwloc adds the running machine's nodes and mask to a recorded processor.
    const char *recorded = getenv("HWLOC_CPUID_PATH");
    bool dump = recorded && *recorded && !request->xml;
    struct setting settings[] = {
        {.name = "HWLOC_PLUGINS_PATH", .value = ""}, // plugins take longer to load than all the rest
        {.name = "HWLOC_FSROOT", .value = request->root},
        {.name = "HWLOC_COMPONENTS",
         .value = request->root ? "linux,stop"
                  : dump        ? "x86,stop"
                                : NULL},
        {.name = "HWLOC_X86_TOPOEXT_NUMANODES", .value = dump ? "1" : NULL},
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

// hwloc learns this only by visiting every CPU. Intel and AMD describe caches alike, in different leaves.
int topology_cache_is_inclusive(unsigned level)
{
#ifdef __x86_64__
    enum { NO_MORE = 0, INSTRUCTIONS = 2, MOST_CACHES = 8 };
    unsigned leaf = __builtin_cpu_is("amd") ? 0x8000001d : 4, a, b, c, d;
    for (unsigned i = 0; i < MOST_CACHES && __get_cpuid_count(leaf, i, &a, &b, &c, &d) && (a & 31) != NO_MORE;
         i++)
        if ((a & 31) != INSTRUCTIONS && (a >> 5 & 7) == level)
            return (int)(d >> 1 & 1);
#endif
    (void)level;
    return -1;
}
