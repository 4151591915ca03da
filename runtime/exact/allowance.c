#include "allowance.h"

#include "guest.h"

#include <sys/resource.h>

// For the translator's own file and the decoder's, and for what a vfork child maps.
enum { SLACK_BYTES = 8 << 20 };

static _Atomic int64_t own_bytes = SLACK_BYTES;
static struct rlimit limit; // as the program sees it
static uint64_t hard_limit, raised_limit;
static int32_t owner; // of a finite limit; a vfork child shares these variables, but not the limit

static void set_soft_limit(uint64_t bytes)
{
    SYS(setrlimit, RLIMIT_AS, &((struct rlimit){bytes, hard_limit}));
}

static void raise_limit(void)
{
    raised_limit = limit.rlim_cur + smaller(own_bytes, hard_limit - limit.rlim_cur);
    set_soft_limit(raised_limit);
}

uint64_t allowance_start(void)
{
    SYS(getrlimit, RLIMIT_AS, &limit);
    hard_limit = limit.rlim_max;
    raised_limit = limit.rlim_cur;
    allowance_adopt();
    return limit.rlim_cur;
}

void allowance_adopt(void)
{
    owner = limit.rlim_cur < hard_limit ? own_pid() : 0;
}

void allowance_change(int64_t bytes)
{
    own_bytes += bytes;
    if (owner && owner == own_pid())
        raise_limit();
}

static long set_limit(struct rlimit wanted)
{
    if (wanted.rlim_cur > wanted.rlim_max)
        return -EINVAL;
    if (wanted.rlim_max > limit.rlim_max) { // which takes a privilege
        uint64_t higher = larger(wanted.rlim_max, hard_limit);
        long error =
            SYS(geteuid) ? -EPERM : SYS(setrlimit, RLIMIT_AS, &((struct rlimit){raised_limit, higher}));
        if (error)
            return error;
        hard_limit = higher;
    }
    limit = wanted;
    allowance_adopt();
    raise_limit();
    return 0;
}

long emulate_address_limit(uint64_t wanted_address, uint64_t old_address)
{
    struct rlimit wanted;
    if (wanted_address && !copy_guest(&wanted, (const void *)wanted_address, sizeof wanted))
        return -EFAULT;
    lock();
    struct rlimit old = limit;
    long result = wanted_address ? set_limit(wanted) : 0;
    unlock();
    if (!result && old_address && !copy_guest((void *)old_address, &old, sizeof old))
        return -EFAULT;
    return result;
}

void allowance_around_exec(bool before)
{
    struct rlimit now = {0};
    if (owner && !SYS(getrlimit, RLIMIT_AS, &now) && now.rlim_max == hard_limit &&
        now.rlim_cur == (before ? raised_limit : limit.rlim_cur))
        set_soft_limit(before ? limit.rlim_cur : raised_limit);
}
