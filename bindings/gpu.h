// What the bindings of GPUs and of meters share.
#pragma once

#include "binding.h"
#include "runtime/gpu.h"

#define GPU_CLASS "lupe.core.Gpu"

static inline void *check_gpu(lua_State *L, int index)
{
    return *(void **)luaL_checkudata(L, index, GPU_CLASS);
}

static inline const struct gpu_reading *check_gpu_reading(lua_State *L, int index)
{
    const struct gpu_reading *reading = gpu_find_reading(luaL_checkstring(L, index));
    luaL_argcheck(L, reading, index, "a GPU has no such reading");
    return reading;
}

static inline int push_gpu_failure(lua_State *L, int status)
{
    lua_pushnil(L);
    lua_pushstring(L, gpu_problem(status));
    lua_pushinteger(L, status);
    return 3;
}
