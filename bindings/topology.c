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

static void set_info(lua_State *L, const struct hwloc_info_s *entries, unsigned count)
{
    lua_createtable(L, 0, (int)count);
    for (unsigned i = 0; i < count; i++)
        set_string(L, entries[i].name, entries[i].value);
    lua_setfield(L, -2, "info");
}

static void set_attributes(lua_State *L, hwloc_topology_t topology, hwloc_obj_t object)
{
    if (object->subtype)
        set_string(L, "subtype", object->subtype);
    if (hwloc_obj_type_is_cache(object->type)) {
        set_boolean(L, "unified", object->attr->cache.type == HWLOC_OBJ_CACHE_UNIFIED);
        set_number(L, "level", object->attr->cache.depth);
        set_number(L, "size", (double)object->attr->cache.size);
        set_number(L, "line_size", object->attr->cache.linesize);
        set_number(L, "ways", object->attr->cache.associativity);
    } else if (object->type == HWLOC_OBJ_NUMANODE) {
        set_number(L, "size", (double)object->attr->numanode.local_memory);
        set_boolean(L, "allowed",
                    hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology), object->os_index));
        if (object->parent->type == HWLOC_OBJ_MEMCACHE)
            set_number(L, "side_cache", (double)object->parent->attr->cache.size);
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
    set_attributes(L, topology, object);
    set_info(L, object->infos, object->infos_count);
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

static void set_kinds(lua_State *L, hwloc_topology_t topology)
{
    lua_newtable(L);
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    struct hwloc_info_s *entries;
    unsigned count;
    int rank;
    for (int i = 0; cpus && hwloc_cpukinds_get_info(topology, i, cpus, &rank, &count, &entries, 0) == 0;
         i++) {
        lua_newtable(L);
        set_cpus(L, "cpus", cpus);
        set_info(L, entries, count);
        lua_rawseti(L, -2, i + 1);
    }
    hwloc_bitmap_free(cpus);
    lua_setfield(L, -2, "kinds");
}

static void set_distances(lua_State *L, hwloc_topology_t topology)
{
    struct hwloc_distances_s *matrix;
    unsigned found = 1;
    if (hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &found, &matrix,
                                    HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) != 0)
        found = 0;
    lua_newtable(L);
    for (unsigned from = 0; found && from < matrix->nbobjs; from++) {
        lua_newtable(L);
        for (unsigned to = 0; to < matrix->nbobjs; to++) {
            lua_pushnumber(L, (double)matrix->values[from * matrix->nbobjs + to]);
            lua_rawseti(L, -2, (int)matrix->objs[to]->os_index);
        }
        lua_rawseti(L, -2, (int)matrix->objs[from]->os_index);
    }
    if (found)
        hwloc_distances_release(topology, matrix);
    lua_setfield(L, -2, "distances");
}

static void set_xml(lua_State *L, hwloc_topology_t topology, const char *stamp)
{
    char *xml;
    int size;
    hwloc_obj_add_info(hwloc_get_root_obj(topology), "LupeStamp", stamp);
    if (hwloc_topology_export_xmlbuffer(topology, &xml, &size, 0) != 0)
        luaL_error(L, "hwloc cannot write the topology as XML");
    set_string(L, "xml", xml);
    hwloc_free_xmlbuffer(topology, xml);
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
        HWLOC_OBJ_PU,       HWLOC_OBJ_CORE,       HWLOC_OBJ_DIE,     HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE,
        HWLOC_OBJ_L1CACHE,  HWLOC_OBJ_L2CACHE,    HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L4CACHE, HWLOC_OBJ_L1ICACHE,
        HWLOC_OBJ_L2ICACHE, HWLOC_OBJ_PCI_DEVICE, HWLOC_OBJ_MACHINE,
    };
    luaL_checktype(L, 1, LUA_TTABLE);
    struct topology_request request = {string_field(L, 1, "root"), string_field(L, 1, "xml"),
                                       boolean_field(L, 1, "devices")};
    hwloc_topology_t topology, *owner = push_object(L, CLASS, sizeof(hwloc_topology_t));
    int status = topology_load(&topology, &request);
    if (status < 0)
        return push_failure(L, -status);
    *owner = topology;
    lua_newtable(L);
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        set_objects(L, topology, types[i]);
    set_kinds(L, topology);
    set_distances(L, topology);
    const char *stamp = string_field(L, 1, "stamp");
    if (stamp)
        set_xml(L, topology, stamp);
    set_cpus(L, "allowed", hwloc_topology_get_allowed_cpuset(topology));
    set_boolean(L, "live", hwloc_topology_is_thissystem(topology));
    hwloc_topology_destroy(topology);
    *owner = NULL;
    return 1;
}

static int is_inclusive(lua_State *L)
{
    int answer = topology_cache_is_inclusive(luaL_checkint(L, 1));
    lua_pushboolean(L, answer > 0);
    return answer >= 0;
}

LUPE_SEPARATE_BINDING(topology)
{
    static const luaL_Reg methods[] = {{"__gc", destroy}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"load", load}, {"is_inclusive", is_inclusive}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
