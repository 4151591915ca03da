#include "vigil.h"

#include "clock.h"
#include "relay.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int vigil_open(struct vigil *vigil, pid_t pid)
{
    *vigil = (struct vigil){.process = -1, .slot = relay_reserve()};
    if (vigil->slot < 0)
        return vigil->slot;
    vigil->open = true;
    relay_aim(vigil->slot, 0);
    if (pid == 0 || (vigil->process = (int)syscall(SYS_pidfd_open, pid, 0)) >= 0)
        return 0;
    int error = errno;
    vigil_close(vigil);
    return -error;
}

int vigil_wait(struct vigil *vigil, int64_t nanoseconds)
{
    int64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + nanoseconds;
    int interruption;
    do {
        vigil->ended = relay_sleep(nanoseconds > 0 ? nanoseconds : 0, vigil->process) == RELAY_WATCHED;
        interruption = relay_take_interruption();
        nanoseconds = deadline - clock_nanoseconds(CLOCK_MONOTONIC);
    } while (!interruption && !vigil->ended && nanoseconds > 0);
    return interruption;
}

void vigil_close(struct vigil *vigil)
{
    if (!vigil->open)
        return;
    if (vigil->process >= 0)
        close(vigil->process);
    relay_release(vigil->slot);
    vigil->open = false;
}
