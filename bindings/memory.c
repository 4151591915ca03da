// lupe.core.memory
#include "runtime/memory.h"
#include "binding.h"

#include <unistd.h>

#define CLASS "lupe.core.Block"

static int get_policy(lua_State *L)
{
    int mode;
    struct affinity nodes;
    int status = memory_get_policy(&mode, &nodes);
    if (status < 0)
        return push_failure(L, -status);
    lua_pushinteger(L, mode);
    lua_newtable(L);
    for (int node = 0, count = 0; node < AFFINITY_MAX_CPUS; node++)
        if (affinity_has(&nodes, node)) {
            lua_pushinteger(L, node);
            lua_rawseti(L, -2, ++count);
        }
    return 2;
}

static int set_policy(lua_State *L)
{
    int mode = luaL_checkint(L, 1);
    size_t count;
    const int *list = push_integer_array(L, 2, &count);
    struct affinity nodes;
    int status = affinity_of_list(&nodes, list, count);
    return push_status(L, status < 0 ? status : memory_set_policy(mode, &nodes));
}

static int borrow(lua_State *L)
{
    double size = luaL_checknumber(L, 1);
    luaL_argcheck(L, size >= 1 && size < 0x1p62, 1, "the size is out of range");
    int status = memory_borrow(push_object(L, CLASS, sizeof(struct memory_block)), (size_t)size);
    return status < 0 ? push_failure(L, -status) : 1;
}

static int read_block(lua_State *L)
{
    int stride = luaL_checkint(L, 2);
    luaL_argcheck(L, stride > 0, 2, "the stride must be positive");
    memory_read(luaL_checkudata(L, 1, CLASS), stride);
    return 0;
}

static int release(lua_State *L)
{
    memory_release(luaL_checkudata(L, 1, CLASS));
    return 0;
}

static int write_back(lua_State *L)
{
    (void)L;
    sync();
    return 0;
}

LUPE_BINDING(memory)
{
    static const luaL_Reg methods[] = {
        {"read", read_block}, {"release", release}, {"__gc", release}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"get_policy", get_policy},
        {"set_policy", set_policy},
        {"borrow", borrow},
        {"write_back", write_back},
        {NULL, NULL},
    };
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    set_number(L, "bind", MEMORY_BIND);
    set_number(L, "interleave", MEMORY_INTERLEAVE);
    set_number(L, "page_size", getpagesize());
    return 1;
}
