// The `lupe` executable: a LuaJIT state that knows where the library is, and hands it the command line.
#include "tree.h"

#include <limits.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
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
    use_tree(L, prefix);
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
