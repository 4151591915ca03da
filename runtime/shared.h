// Memory that Lupe shares with its command, which opens it as /proc/PID/fd/N.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

// An address is PATH:INODE. A process that outlives its measurement finds another file at the path: that of
// the next measurement, or of whatever took Lupe's place. Returns a descriptor, or a negative errno.
static inline int shared_open(const char *address, int flags)
{
    char path[64];
    const char *colon = strchr(address, ':');
    if (!colon)
        return -EINVAL;
    snprintf(path, sizeof path, "%.*s", (int)(colon - address), address);
    ino_t inode = strtoull(colon + 1, NULL, 10);
    struct stat file;
    if (stat(path, &file) != 0) // opening a pipe or a device might disturb it
        return -errno;
    int fd = file.st_ino == inode ? open(path, flags | O_CLOEXEC) : -1;
    if (fd < 0)
        return file.st_ino == inode ? -errno : -ENOENT;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals >= 0 && (seals & SHARED_SEALS) == SHARED_SEALS && fstat(fd, &file) == 0 && file.st_ino == inode)
        return fd;
    close(fd);
    return -ENOENT;
}
