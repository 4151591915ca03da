// lupe.core.meter
#include "runtime/meter.h"
#include "gpu.h"

#define CLASS "lupe.core.Meter"

static int push_meter_failure(lua_State *L, int status)
{
    return status < 0 ? push_failure(L, -status) : push_gpu_failure(L, status);
}

static int push_meter(lua_State *L, const struct meter_request *request)
{
    int status = meter_open(push_object(L, CLASS, sizeof(struct meter *)), request);
    return status != 0 ? push_meter_failure(L, status) : 1;
}

static int of_file(lua_State *L)
{
    return push_meter(L, &(struct meter_request){.path = luaL_checkstring(L, 1),
                                                 .level = lua_toboolean(L, 2),
                                                 .range = luaL_optnumber(L, 3, 0)});
}

static int of_gpu(lua_State *L)
{
    return push_meter(L, &(struct meter_request){.device = check_gpu(L, 1),
                                                 .reading = check_gpu_reading(L, 2),
                                                 .level = lua_toboolean(L, 3)});
}

static int read_total(lua_State *L)
{
    struct meter **meter = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, *meter, 1, "the meter is closed");
    double total, time;
    int status = meter_read(*meter, &total, &time);
    if (status != 0)
        return push_meter_failure(L, status);
    lua_pushnumber(L, total);
    lua_pushnumber(L, time);
    return 2;
}

static int close_meter(lua_State *L)
{
    struct meter **meter = luaL_checkudata(L, 1, CLASS);
    if (*meter)
        meter_close(*meter);
    *meter = NULL;
    return 0;
}

LUPE_BINDING(meter)
{
    static const luaL_Reg methods[] = {
        {"read", read_total}, {"close", close_meter}, {"__gc", close_meter}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"of_file", of_file}, {"of_gpu", of_gpu}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
