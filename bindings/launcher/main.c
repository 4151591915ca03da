// The `lupe` executable: a LuaJIT state that knows where the library is, and hands it the command line.
#include "bindings/binding.h"

#include <fcntl.h>
#include <limits.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OWN_FAILURE = 125 };

static char prefix[PATH_MAX];

// The executable is PREFIX/bin/lupe.
static bool find_prefix(void)
{
    if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0)
        return false;
    for (int level = 0; level < 2; level++) {
        char *slash = strrchr(prefix, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
    return true;
}

// Pushes the compiled module and returns true, provided that it bears the time of its source.
static bool load_bytecode(lua_State *L, const char *path, const struct stat *source)
{
    static char code[1 << 16];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat compiled;
    bool fresh = fstat(fd, &compiled) == 0 && compiled.st_mtim.tv_sec == source->st_mtim.tv_sec &&
                 compiled.st_mtim.tv_nsec == source->st_mtim.tv_nsec &&
                 read(fd, code, sizeof code) == compiled.st_size;
    close(fd);
    return fresh && luaL_loadbufferx(L, code, compiled.st_size, path, "b") == 0;
}

// A module searcher for lupe and lupe.*. Either way the chunk is named as in lupe/cpus.lua.
static int search_library(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1);
    if (strcmp(name, "lupe") == 0)
        name = "lupe.init";
    if (strncmp(name, "lupe.", 5) != 0)
        return 0;
    const char *stem = luaL_gsub(L, name, ".", "/");
    const char *path = lua_pushfstring(L, "%s/share/lua/5.1/%s.lua", prefix, stem);
    struct stat source;
    if (stat(path, &source) != 0)
        return 0;
    if (load_bytecode(L, lua_pushfstring(L, "%s/lib/lupe/bytecode/%s.bc", prefix, stem), &source))
        return 1;

    char *text = lua_newuserdata(L, source.st_size);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return luaL_error(L, "cannot read %s: %s", path, strerror(errno));
    ssize_t size = read(fd, text, source.st_size);
    close(fd);
    if (size != source.st_size)
        return luaL_error(L, "cannot read %s", path);
    return luaL_loadbuffer(L, text, size, lua_pushfstring(L, "@%s.lua", stem)) ? lua_error(L) : 1;
}

// Puts this tree before the system's folders in package.path or package.cpath.
static void prepend_path(lua_State *L, const char *field, const char *pattern)
{
    lua_pushfstring(L, "%s/%s;", prefix, pattern);
    lua_getfield(L, -2, field);
    lua_concat(L, 2);
    lua_setfield(L, -2, field);
}

static void find_library_here(lua_State *L)
{
    lua_pushstring(L, prefix);
    lua_setfield(L, LUA_REGISTRYINDEX, LUPE_PREFIX_KEY);
    lua_getglobal(L, "package");
    prepend_path(L, "path", "share/lua/5.1/?.lua");
    prepend_path(L, "cpath", "lib/lua/5.1/?.so");
    lua_getfield(L, -1, "preload");
    lua_pushcfunction(L, luaopen_lupe_core);
    lua_setfield(L, -2, "lupe.core");
    lua_getfield(L, -2, "loaders");
    for (int i = (int)lua_objlen(L, -1); i >= 2; i--) {
        lua_rawgeti(L, -1, i);
        lua_rawseti(L, -2, i + 1);
    }
    lua_pushcfunction(L, search_library);
    lua_rawseti(L, -2, 2);
    lua_pop(L, 3);
}

// Most runs end before the heap reaches a few megabytes, and need no collection at all.
static void postpone_first_collection(lua_State *L)
{
    int pause = lua_gc(L, LUA_GCSETPAUSE, 10000);
    lua_gc(L, LUA_GCRESTART, -1);
    lua_gc(L, LUA_GCSETPAUSE, pause);
}

static int run(lua_State *L)
{
    char **argv = lua_touserdata(L, 1);
    lua_gc(L, LUA_GCSTOP, 0);
    luaL_openlibs(L);
    postpone_first_collection(L);
    find_library_here(L);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "lupe.launcher");
    lua_call(L, 1, 1);
    lua_newtable(L);
    for (int i = 0; argv[i]; i++) {
        lua_pushstring(L, argv[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    return 1;
}

int main(int argc, char **argv)
{
    (void)argc;
    if (!find_prefix()) {
        perror("lupe: cannot find its own folder through /proc/self/exe");
        return OWN_FAILURE;
    }
    lua_State *L = luaL_newstate();
    if (!L) {
        fputs("lupe: out of memory\n", stderr);
        return OWN_FAILURE;
    }
    lua_pushcfunction(L, run);
    lua_pushlightuserdata(L, argv);
    if (lua_pcall(L, 1, 1, 0) != 0) {
        fprintf(stderr, "lupe: %s\n", lua_tostring(L, -1));
        return OWN_FAILURE;
    }
    int status = (int)lua_tointeger(L, -1);
    lua_close(L);
    return status;
}
