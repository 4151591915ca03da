// A measurement that LIKWID's four variables ask for, with no wrapper. Groups are Lua, so a `lupe` process
// writes the orders and ends before the first region begins.
#include "state.h"

#include "../home.h"

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

bool standalone_wanted(void)
{
    return secure_getenv("LIKWID_EVENTS") && secure_getenv("LIKWID_THREADS") &&
           secure_getenv("LIKWID_FILEPATH") && secure_getenv("LIKWID_MODE");
}

// The program may change its folder before it ends.
char *standalone_result_path(void)
{
    const char *given = getenv("LIKWID_FILEPATH");
    char folder[PATH_MAX], *path;
    if (!given)
        return NULL;
    if (given[0] == '/' || !getcwd(folder, sizeof folder))
        return strdup(given);
    return asprintf(&path, "%s/%s", folder, given) < 0 ? NULL : path;
}

// The board is the standard input of that process.
static int write_orders(int fd)
{
    char program[PATH_MAX];
    if (!home_file("bin/lupe", program)) {
        fputs("lupe: the markers are off, since `lupe` is not on PATH\n", stderr);
        return -ECANCELED;
    }
    char *argv[] = {"lupe", "-e", "require 'lupe.markers.standalone' ()", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
    pid_t child;
    int error = posix_spawn(&child, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return -error;
    // The program's own handler may reap the child, so the board itself tells whether it succeeded.
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    uint64_t magic;
    return pread(fd, &magic, sizeof magic, 0) == sizeof magic && magic == BOARD_MAGIC ? 0 : -ECANCELED;
}

int standalone_board(void)
{
    int fd = board_create(), status = fd < 0 ? fd : write_orders(fd);
    if (status != 0 && fd >= 0)
        close(fd);
    return status != 0 ? status : fd;
}
