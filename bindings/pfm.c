// lupe.core.pfm: libpfm4's tables of event names.
#include "binding.h"

#include <perfmon/pfmlib.h>
#include <stdlib.h>

#define INACTIVE "LIBPFM_ENCODE_INACTIVE"

// Lupe names the table itself, so that it can also answer for a CPU that is not this one.
static void initialize(lua_State *L)
{
    bool was_set = getenv(INACTIVE) != NULL;
    setenv(INACTIVE, "1", 0);
    int status = pfm_initialize();
    if (!was_set)
        unsetenv(INACTIVE);
    if (status != PFM_SUCCESS)
        luaL_error(L, "libpfm4 does not start: %s", pfm_strerror(status));
}

static int tables(lua_State *L)
{
    lua_newtable(L);
    int count = 0;
    for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t info = {.size = sizeof info};
        if (pfm_get_pmu_info((pfm_pmu_t)id, &info) != PFM_SUCCESS)
            continue;
        lua_newtable(L);
        set_string(L, "name", info.name);
        set_number(L, "first", info.first_event);
        set_boolean(L, "native", info.is_present && info.type == PFM_PMU_TYPE_CORE);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static void append(lua_State *L, const char *event, const char *mask, const char *description)
{
    lua_newtable(L);
    set_string(L, "event", event);
    set_string(L, "mask", mask);
    set_string(L, "description", description);
    lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
}

static int events(lua_State *L)
{
    int first = (int)luaL_checkinteger(L, 1);
    lua_newtable(L);
    for (int index = first; index != -1; index = pfm_get_event_next(index)) {
        pfm_event_info_t event = {.size = sizeof event};
        if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
            break;
        append(L, event.name, NULL, event.desc);
        for (int i = 0; i < event.nattrs; i++) {
            pfm_event_attr_info_t mask = {.size = sizeof mask};
            if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
                mask.type == PFM_ATTR_UMASK)
                append(L, event.name, mask.name, mask.desc);
        }
    }
    return 1;
}

static int encode(lua_State *L)
{
    uint64_t codes[8];
    pfm_pmu_encode_arg_t request = {
        .size = sizeof request, .codes = codes, .count = sizeof codes / sizeof *codes};
    int status = pfm_get_os_event_encoding(luaL_checkstring(L, 1), PFM_PLM3, PFM_OS_NONE, &request);
    if (status != PFM_SUCCESS) {
        lua_pushnil(L);
        lua_pushstring(L, pfm_strerror(status));
        return 2;
    }
    lua_newtable(L);
    for (int i = 0; i < 2 * request.count; i++) {
        lua_pushnumber(L, (uint32_t)(codes[i / 2] >> (i % 2 * 32)));
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

LUPE_SEPARATE_BINDING(pfm)
{
    static const luaL_Reg functions[] = {
        {"tables", tables}, {"events", events}, {"encode", encode}, {NULL, NULL}};
    initialize(L);
    luaL_newlib(L, functions);
    return 1;
}
