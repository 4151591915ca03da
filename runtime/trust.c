#include "trust.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

// What others write to /dev/null changes nothing. In a sticky folder, such as /tmp, others cannot replace
// what is root's. The group's bits also show an ACL's.
static bool is_weak(const struct stat *status)
{
    bool is_guarded = S_ISLNK(status->st_mode) || S_ISCHR(status->st_mode) ||
                      (S_ISDIR(status->st_mode) && status->st_mode & S_ISVTX);
    return status->st_uid != 0 || (!is_guarded && status->st_mode & (S_IWGRP | S_IWOTH));
}

// Takes the last name off a path.
static void go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

// Puts the target of the link `spot` before what is left to follow.
static bool follow_link(char *spot, char *rest)
{
    char target[PATH_MAX];
    ssize_t length = readlink(spot, target, sizeof target - 1);
    if (length <= 0 || length + strlen(rest) >= PATH_MAX)
        return false;
    memmove(rest + length, rest, strlen(rest) + 1);
    memcpy(rest, target, length);
    go_up(spot);
    if (target[0] == '/')
        spot[0] = '\0';
    return true;
}

int trust_weak_spot(const char *path, char spot[PATH_MAX])
{
    char rest[PATH_MAX], folder[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(folder, sizeof folder))
        return -errno;
    if (snprintf(rest, sizeof rest, "%s/%s", folder, path) >= PATH_MAX)
        return -ENAMETOOLONG;
    spot[0] = '\0';
    for (int links = 0;;) {
        struct stat status;
        if (lstat(spot[0] ? spot : "/", &status) != 0)
            return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
        if (is_weak(&status))
            return 1;
        if (S_ISLNK(status.st_mode) && (++links > MAX_LINKS || !follow_link(spot, rest)))
            return -ELOOP;
        const char *name = rest + strspn(rest, "/");
        int length = (int)strcspn(name, "/"), used = (int)strlen(spot);
        if (length == 0)
            return 0;
        if (length == 2 && strncmp(name, "..", 2) == 0)
            go_up(spot);
        else if ((length > 1 || name[0] != '.') &&
                 snprintf(spot + used, PATH_MAX - used, "/%.*s", length, name) >= PATH_MAX - used)
            return -ENAMETOOLONG;
        memmove(rest, name + length, strlen(name + length) + 1);
    }
}
