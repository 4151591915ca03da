#include "lineage.h"

#include <sys/resource.h>
#include <unistd.h>

enum { SERIAL_BITS = 32 }; // the process id is above them, since a command may be another Lupe

int64_t lineage_new(void)
{
    static uint32_t serial;
    int64_t mark = (int64_t)getpid() << SERIAL_BITS | ++serial;
    struct rlimit own;
    return getrlimit(RLIMIT_LOCKS, &own) == 0 && (rlim_t)mark <= own.rlim_max ? mark : LINEAGE_UNMARKED;
}

void lineage_join(int64_t mark)
{
    struct rlimit limit;
    if (mark == LINEAGE_UNMARKED || getrlimit(RLIMIT_LOCKS, &limit) != 0)
        return;
    limit.rlim_cur = (rlim_t)mark;
    setrlimit(RLIMIT_LOCKS, &limit);
}

int64_t lineage_of(pid_t pid)
{
    struct rlimit own, its;
    if (getrlimit(RLIMIT_LOCKS, &own) != 0 || prlimit(pid, RLIMIT_LOCKS, NULL, &its) != 0)
        return LINEAGE_UNKNOWN;
    if (its.rlim_cur == own.rlim_cur)
        return LINEAGE_UNMARKED;
    return its.rlim_cur >> SERIAL_BITS == (rlim_t)getpid() ? (int64_t)its.rlim_cur : LINEAGE_UNKNOWN;
}
