#include "affinity.h"

#include <errno.h>

int affinity_of_list(struct affinity *mask, const int *cpus, size_t count)
{
    *mask = (struct affinity){0};
    for (size_t i = 0; i < count; i++) {
        if (cpus[i] < 0 || cpus[i] >= AFFINITY_MAX_CPUS)
            return -EINVAL;
        CPU_SET_S(cpus[i], sizeof mask->bits, mask->bits);
    }
    return 0;
}

int affinity_has(const struct affinity *mask, int cpu)
{
    return CPU_ISSET_S(cpu, sizeof mask->bits, mask->bits);
}

int affinity_get(pid_t thread, struct affinity *mask)
{
    return sched_getaffinity(thread, sizeof mask->bits, mask->bits) == 0 ? 0 : -errno;
}

int affinity_set(pid_t thread, const struct affinity *mask)
{
    return sched_setaffinity(thread, sizeof mask->bits, mask->bits) == 0 ? 0 : -errno;
}
