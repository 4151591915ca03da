// lupe.core.gpu
#include "gpu.h"

#include <limits.h>

#define SNAPSHOT_CLASS "lupe.core.GpuSnapshot"

static int push_value(lua_State *L, int status, double value)
{
    if (status != 0)
        return push_gpu_failure(L, status);
    lua_pushnumber(L, value);
    return 1;
}

static int count(lua_State *L)
{
    unsigned devices = 0;
    int status = gpu_start(&devices);
    return push_value(L, status, devices);
}

static int open_device(lua_State *L)
{
    unsigned devices, index = luaL_checkinteger(L, 1);
    int status = gpu_start(&devices);
    status = status != 0 ? status : gpu_open(index, push_object(L, GPU_CLASS, sizeof(void *)));
    return status != 0 ? push_gpu_failure(L, status) : 1;
}

static void set_known(lua_State *L, const char *key, const char *text)
{
    if (*text)
        set_string(L, key, text);
}

static int identify(lua_State *L)
{
    struct gpu_identity identity;
    gpu_identify(check_gpu(L, 1), &identity);
    lua_newtable(L);
    set_known(L, "name", identity.name);
    set_known(L, "uuid", identity.uuid);
    set_known(L, "address", identity.address);
    if (identity.major > 0) {
        lua_pushfstring(L, "%d.%d", identity.major, identity.minor);
        lua_setfield(L, -2, "capability");
    }
    set_boolean(L, "has_activity", identity.has_activity);
    lua_newtable(L);
    const int word_bits = sizeof *identity.near_cpus * CHAR_BIT;
    for (int cpu = 0, near = 0; cpu < GPU_MASK_WORDS * word_bits; cpu++)
        if (identity.near_cpus[cpu / word_bits] >> cpu % word_bits & 1) {
            lua_pushinteger(L, cpu);
            lua_rawseti(L, -2, ++near);
        }
    lua_setfield(L, -2, "cpus");
    return 1;
}

static int read_value(lua_State *L)
{
    double value;
    int status = gpu_read(check_gpu(L, 1), check_gpu_reading(L, 2), &value);
    return push_value(L, status, value);
}

static int snapshot(lua_State *L)
{
    void *device = check_gpu(L, 1);
    int status = gpu_snapshot(device, push_object(L, SNAPSHOT_CLASS, sizeof(void *)));
    return status != 0 ? push_gpu_failure(L, status) : 1;
}

static int free_snapshot(lua_State *L)
{
    void **slot = luaL_checkudata(L, 1, SNAPSHOT_CLASS);
    if (*slot)
        gpu_free_snapshot(*slot);
    *slot = NULL;
    return 0;
}

static int activity(lua_State *L)
{
    void **first = luaL_checkudata(L, 1, SNAPSHOT_CLASS), **second = luaL_checkudata(L, 2, SNAPSHOT_CLASS);
    double value;
    int status = gpu_activity(*first, *second, luaL_checkinteger(L, 3), &value);
    return push_value(L, status, value);
}

LUPE_BINDING(gpu)
{
    static const luaL_Reg device_methods[] = {
        {"identify", identify}, {"read", read_value}, {"snapshot", snapshot}, {NULL, NULL}};
    static const luaL_Reg snapshot_methods[] = {
        {"activity", activity}, {"__gc", free_snapshot}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"count", count}, {"open", open_device}, {NULL, NULL}};
    define_class(L, GPU_CLASS, device_methods);
    define_class(L, SNAPSHOT_CLASS, snapshot_methods);
    luaL_newlib(L, functions);
    return 1;
}
