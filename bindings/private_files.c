// lupe.core.private_files: folders and files that no other user can write.
#include "binding.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

// The check is of what was opened, so nothing can be swapped in after it.
static int open_private(int folder, const char *name, int flags)
{
    int descriptor = openat(folder, name, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return -errno;
    struct stat status;
    if (fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return descriptor;
    close(descriptor);
    return -EPERM;
}

static int folder(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    mkdir(path, 0700);
    int descriptor = open_private(AT_FDCWD, path, O_DIRECTORY);
    if (descriptor >= 0)
        close(descriptor);
    return push_status(L, descriptor);
}

static int read_file(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1), *name = luaL_checkstring(L, 2);
    int parent = open_private(AT_FDCWD, path, O_DIRECTORY);
    if (parent < 0)
        return push_failure(L, -parent);
    int file = open_private(parent, name, O_NOFOLLOW);
    close(parent);
    if (file < 0)
        return push_failure(L, -file);
    luaL_Buffer content;
    luaL_buffinit(L, &content);
    for (ssize_t got; (got = read(file, luaL_prepbuffer(&content), LUAL_BUFFERSIZE)) > 0;)
        luaL_addsize(&content, got);
    close(file);
    luaL_pushresult(&content);
    return 1;
}

LUPE_BINDING(private_files)
{
    static const luaL_Reg functions[] = {{"folder", folder}, {"read", read_file}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
