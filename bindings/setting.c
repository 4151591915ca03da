// lupe.core.setting: what it takes to change the machine and to put it back.
#include "binding.h"
#include "runtime/will.h"

#include <fcntl.h>
#include <lualib.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

// Reads or writes the model-specific register that arguments 1 and 2 name.
static int transfer(lua_State *L, uint64_t *value, bool writing)
{
    off_t number = (off_t)luaL_checknumber(L, 2);
    int fd = open(luaL_checkstring(L, 1), (writing ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t size =
        writing ? pwrite(fd, value, sizeof *value, number) : pread(fd, value, sizeof *value, number);
    int status = size < 0 ? -errno : size == sizeof *value ? 0 : -EIO;
    close(fd);
    return status;
}

static int read_register(lua_State *L)
{
    uint64_t value = 0;
    int status = transfer(L, &value, false);
    if (status < 0)
        return push_failure(L, -status);
    lua_createtable(L, sizeof value, 0);
    for (int i = 1; i <= (int)sizeof value; i++, value >>= 8) {
        lua_pushinteger(L, value & 0xff);
        lua_rawseti(L, -2, i);
    }
    return 1;
}

static int write_bit(lua_State *L)
{
    int bit = luaL_checkint(L, 3);
    luaL_argcheck(L, bit >= 0 && bit < 64, 3, "a register has 64 bits");
    uint64_t value = 0, mask = UINT64_C(1) << bit;
    int status = transfer(L, &value, false);
    value = lua_toboolean(L, 4) ? value | mask : value & ~mask;
    return push_status(L, status < 0 ? status : transfer(L, &value, true));
}

static int try_lock(lua_State *L)
{
    FILE **file = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    return push_status(L, flock(fileno(*file), LOCK_EX | LOCK_NB) < 0 ? -errno : 0);
}

static int set_will(lua_State *L)
{
    int count = lua_gettop(L);
    char **argv = lua_newuserdata(L, (count + 1) * sizeof *argv);
    for (int i = 0; i < count; i++)
        argv[i] = (char *)luaL_checkstring(L, i + 1);
    argv[count] = NULL;
    return push_status(L, will_set(count > 0 ? argv : NULL));
}

// A hook could raise an error in the middle of the call, as the prompt's does after Ctrl-C.
static int uninterrupted(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    will_defer_signals(true);
    lua_Hook hook = lua_gethook(L);
    int events = lua_gethookmask(L), count = lua_gethookcount(L);
    lua_sethook(L, NULL, 0, 0);
    int failed = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
    lua_sethook(L, hook, events, count);
    will_defer_signals(false);
    return failed ? lua_error(L) : 1;
}

LUPE_BINDING(setting)
{
    static const luaL_Reg functions[] = {
        {"read_register", read_register}, {"write_bit", write_bit},         {"try_lock", try_lock},
        {"set_will", set_will},           {"uninterrupted", uninterrupted}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
