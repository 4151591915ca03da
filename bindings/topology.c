// lupe.core.topology: hwloc's objects as plain tables.
#include "runtime/topology.h"
#include "binding.h"

#define CLASS "lupe.core.Topology"

static void set_cpus(lua_State *L, const char *key, hwloc_const_cpuset_t cpus)
{
    lua_newtable(L);
    int count = 0;
    for (int cpu = hwloc_bitmap_first(cpus); cpu >= 0; cpu = hwloc_bitmap_next(cpus, cpu)) {
        lua_pushinteger(L, cpu);
        lua_rawseti(L, -2, ++count);
    }
    lua_setfield(L, -2, key);
}

static void set_attributes(lua_State *L, hwloc_obj_t object)
{
    if (hwloc_obj_type_is_cache(object->type)) {
        set_number(L, "level", object->attr->cache.depth);
        set_number(L, "size", (double)object->attr->cache.size);
        set_number(L, "line_size", object->attr->cache.linesize);
        set_number(L, "ways", object->attr->cache.associativity);
    } else if (object->type == HWLOC_OBJ_NUMANODE) {
        set_number(L, "size", (double)object->attr->numanode.local_memory);
    } else if (object->type == HWLOC_OBJ_PCI_DEVICE) {
        const struct hwloc_pcidev_attr_s *device = &object->attr->pcidev;
        char address[32];
        snprintf(address, sizeof address, "%04x:%02x:%02x.%x", device->domain, device->bus, device->dev,
                 device->func);
        set_string(L, "address", address);
        set_number(L, "class", device->class_id);
        set_number(L, "vendor", device->vendor_id);
    }
}

static void push_hwloc_object(lua_State *L, hwloc_topology_t topology, hwloc_obj_t object)
{
    lua_newtable(L);
    if (object->os_index != HWLOC_UNKNOWN_INDEX)
        set_number(L, "id", object->os_index);
    set_cpus(L, "cpus", hwloc_get_non_io_ancestor_obj(topology, object)->cpuset);
    set_attributes(L, object);
    lua_createtable(L, 0, (int)object->infos_count);
    for (unsigned i = 0; i < object->infos_count; i++)
        set_string(L, object->infos[i].name, object->infos[i].value);
    lua_setfield(L, -2, "info");
}

static void set_objects(lua_State *L, hwloc_topology_t topology, hwloc_obj_type_t type)
{
    lua_newtable(L);
    int count = 0;
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_obj_by_type(topology, type, object));) {
        push_hwloc_object(L, topology, object);
        lua_rawseti(L, -2, ++count);
    }
    lua_setfield(L, -2, hwloc_obj_type_string(type));
}

static int destroy(lua_State *L)
{
    hwloc_topology_t *topology = luaL_checkudata(L, 1, CLASS);
    if (*topology)
        hwloc_topology_destroy(*topology);
    *topology = NULL;
    return 0;
}

static int load(lua_State *L)
{
    static const hwloc_obj_type_t types[] = {
        HWLOC_OBJ_PU,      HWLOC_OBJ_CORE,    HWLOC_OBJ_DIE,     HWLOC_OBJ_PACKAGE,    HWLOC_OBJ_NUMANODE,
        HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_PCI_DEVICE,
    };
    luaL_checktype(L, 1, LUA_TTABLE);
    struct topology_request request = {string_field(L, 1, "root"), boolean_field(L, 1, "devices")};
    hwloc_topology_t topology, *owner = push_object(L, CLASS, sizeof(hwloc_topology_t));
    int status = topology_load(&topology, &request);
    if (status < 0)
        return push_failure(L, -status);
    *owner = topology;
    lua_newtable(L);
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        set_objects(L, topology, types[i]);
    set_cpus(L, "allowed", hwloc_topology_get_allowed_cpuset(topology));
    set_boolean(L, "live", hwloc_topology_is_thissystem(topology));
    hwloc_topology_destroy(topology);
    *owner = NULL;
    return 1;
}

LUPE_SEPARATE_BINDING(topology)
{
    static const luaL_Reg methods[] = {{"__gc", destroy}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"load", load}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
