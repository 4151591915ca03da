// Memory that Lupe shares with its command, which opens it as /proc/PID/fd/N.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// Nobody can cut it short under Lupe's mapping.
enum { SHARED_SEALS = F_SEAL_SHRINK | F_SEAL_SEAL };

// Returns its descriptor, or a negative errno.
static inline int shared_create(const char *name, uint64_t bytes)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;
    if (ftruncate(fd, (off_t)bytes) == 0 && fcntl(fd, F_ADD_SEALS, SHARED_SEALS) == 0)
        return fd;
    int error = errno;
    close(fd);
    return -error;
}

// Once Lupe has ended, its number may go to another process, and the path lead to a file of that one's.
static inline bool shared_is_genuine(int fd)
{
    int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && (seals & SHARED_SEALS) == SHARED_SEALS;
}
