// lupe.core.affinity
#include "runtime/affinity.h"
#include "binding.h"

static int get(lua_State *L)
{
    struct affinity mask;
    int status = affinity_get(luaL_optint(L, 1, 0), &mask);
    if (status < 0)
        return push_failure(L, -status);
    int count = CPU_COUNT_S(sizeof mask.bits, mask.bits);
    lua_createtable(L, count, 0);
    for (int cpu = 0, found = 0; found < count; cpu++)
        if (affinity_has(&mask, cpu)) {
            lua_pushinteger(L, cpu);
            lua_rawseti(L, -2, ++found);
        }
    return 1;
}

static int set(lua_State *L)
{
    pid_t thread = luaL_optint(L, 2, 0);
    size_t count;
    const int *cpus = push_integer_array(L, 1, &count);
    struct affinity mask;
    int status = affinity_of_list(&mask, cpus, count);
    return push_status(L, status < 0 ? status : affinity_set(thread, &mask));
}

LUPE_BINDING(affinity)
{
    static const luaL_Reg functions[] = {{"get", get}, {"set", set}, {NULL, NULL}};
    luaL_newlib(L, functions);
    set_number(L, "max_cpus", AFFINITY_MAX_CPUS);
    return 1;
}
