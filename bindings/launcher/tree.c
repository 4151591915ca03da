#include "tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *prefix;

// Pushes the compiled module and returns true, provided that it was made of this very text. Its file is the
// text and then the bytecode, since the times of files survive neither a copy nor a package.
static bool load_bytecode(lua_State *L, const char *path, const char *text, ssize_t size)
{
    static char code[1 << 17];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t got = read(fd, code, sizeof code);
    close(fd);
    return got > size && memcmp(code, text, size) == 0 &&
           luaL_loadbufferx(L, code + size, got - size, path, "b") == 0;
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
    char *text = lua_newuserdata(L, source.st_size);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return luaL_error(L, "cannot read %s: %s", path, strerror(errno));
    ssize_t size = read(fd, text, source.st_size);
    close(fd);
    if (size != source.st_size)
        return luaL_error(L, "cannot read %s", path);
    if (load_bytecode(L, lua_pushfstring(L, "%s/lib/lupe/bytecode/%s.luac", prefix, stem), text, size))
        return 1;
    return luaL_loadbuffer(L, text, size, lua_pushfstring(L, "@%s.lua", stem)) ? lua_error(L) : 1;
}

// Puts this tree before the system's folders in package.path or package.cpath. The current folder goes,
// since a stray cjson.lua there would run inside any tool.
static void prepend_path(lua_State *L, const char *field, const char *folder, const char *pattern)
{
    int package = lua_gettop(L);
    lua_getfield(L, package, field);
    const char *path = lua_pushfstring(L, "%s/%s/%s;%s;", prefix, folder, pattern, lua_tostring(L, -1));
    path = luaL_gsub(L, path, lua_pushfstring(L, ";./%s;", pattern), ";");
    lua_pushlstring(L, path, strlen(path) - 1);
    lua_setfield(L, package, field);
    lua_settop(L, package);
}

void use_tree(lua_State *L, const char *root)
{
    prefix = root;
    lua_pushstring(L, prefix);
    lua_setfield(L, LUA_REGISTRYINDEX, LUPE_PREFIX_KEY);
    lua_getglobal(L, "package");
    prepend_path(L, "path", "share/lua/5.1", "?.lua");
    prepend_path(L, "cpath", "lib/lua/5.1", "?.so");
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
