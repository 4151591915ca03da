// lupe.core.board: Lupe's side of the markers' shared memory.
#include "runtime/marker/board.h"
#include "binding.h"

#include <math.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLASS "lupe.core.Board"

struct handle {
    struct board *board;
    size_t bytes;
    int fd;
    // The program can write to the board, so reading it relies on these copies.
    uint32_t slots, group_count, feed_count;
    struct board_clock origin;
};

static struct handle *check_handle(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, handle->board, 1, "the board is closed");
    return handle;
}

static uint64_t word_field(lua_State *L, const char *low, const char *high)
{
    return (uint64_t)number_field(L, -1, low, 0) | (uint64_t)number_field(L, -1, high, 0) << 32;
}

// Each of these takes the entry on top of the stack.
static void take_kind(lua_State *L, struct board_orders *orders, uint32_t i)
{
    orders->kinds[i] = (uint8_t)lua_tointeger(L, -1);
}

static void take_event(lua_State *L, struct board_orders *orders, uint32_t i)
{
    orders->events[i] = (struct board_event){
        .type = (uint32_t)number_field(L, -1, "type", 0),
        .config = {word_field(L, "config", "config_high"), word_field(L, "config1", "config1_high"),
                   word_field(L, "config2", "config2_high")},
        .user_only = boolean_field(L, -1, "user_only"),
        .kernel_only = boolean_field(L, -1, "kernel_only"),
    };
}

static void take_group(lua_State *L, struct board_orders *orders, uint32_t i)
{
    orders->groups[i] = (struct board_group){
        .first_event = (uint32_t)number_field(L, -1, "first_event", 0),
        .size = (uint32_t)number_field(L, -1, "size", 0),
        .slot = (uint32_t)number_field(L, -1, "slot", 0),
        .turn = (int32_t)number_field(L, -1, "turn", 0) - 1,
        .cpu = (int32_t)number_field(L, -1, "cpu", -1),
        .by_switch = boolean_field(L, -1, "by_switch"),
        .by_read = boolean_field(L, -1, "by_read"),
    };
}

static void take_term(lua_State *L, struct board_orders *orders, uint32_t i)
{
    orders->terms[i] = (struct board_term){
        .turn = (uint32_t)number_field(L, -1, "turn", 1) - 1,
        .count = (uint32_t)number_field(L, -1, "count", 1) - 1,
        .slot = (uint32_t)number_field(L, -1, "slot", 0),
        .group_slot = (uint32_t)number_field(L, -1, "group_slot", 0),
        .shared = boolean_field(L, -1, "shared"),
        .weight = number_field(L, -1, "weight", NAN),
    };
}

static bool take_orders(lua_State *L, struct board_orders *orders)
{
    uint32_t event_count;
    const struct {
        const char *key;
        uint32_t most, *count;
        void (*take)(lua_State *, struct board_orders *, uint32_t);
    } lists[] = {
        {"kinds", BOARD_MAX_KINDS, &orders->kind_count, take_kind},
        {"events", BOARD_MAX_EVENTS, &event_count, take_event},
        {"groups", BOARD_MAX_GROUPS, &orders->group_count, take_group},
        {"terms", BOARD_MAX_TERMS, &orders->term_count, take_term},
    };
    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++) {
        lua_getfield(L, 1, lists[list].key);
        *lists[list].count = (uint32_t)lua_objlen(L, -1);
        if (*lists[list].count > lists[list].most)
            return false;
        for (uint32_t i = 0; i < *lists[list].count; i++) {
            lua_rawgeti(L, -1, (int)i + 1);
            lists[list].take(L, orders, i);
            lua_pop(L, 1);
        }
        lua_pop(L, 1);
    }
    orders->by_counter = boolean_field(L, 1, "by_counter");
    orders->by_cpu = boolean_field(L, 1, "by_cpu");
    orders->turns = (uint32_t)number_field(L, 1, "turns", 1);
    orders->slots = (uint32_t)number_field(L, 1, "slots", 1);
    orders->account_slot = (uint32_t)number_field(L, 1, "account_slot", 0);
    orders->feed_slot = (uint32_t)number_field(L, 1, "feed_slot", 0);
    orders->feed_count = (uint32_t)number_field(L, 1, "feed_count", 0);
    return orders->slots <= BOARD_MAX_SLOTS && orders->feed_count <= BOARD_MAX_FEEDS;
}

static int create_board(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    int fd = lua_isnoneornil(L, 2) ? board_create() : luaL_checkint(L, 2);
    if (fd < 0)
        return push_failure(L, -fd);
    struct handle *handle = push_object(L, CLASS, sizeof *handle);
    handle->fd = fd;
    handle->board = board_map(fd, &handle->bytes);
    if (!handle->board) {
        int error = errno;
        close(fd);
        return push_failure(L, error);
    }
    struct board_orders *orders = &handle->board->orders;
    if (!take_orders(L, orders))
        return push_failure(L, E2BIG);
    handle->slots = orders->slots, handle->group_count = orders->group_count;
    handle->feed_count = orders->feed_count;
    board_open(handle->board, handle->bytes);
    handle->origin = orders->origin;
    return 1;
}

static int board_address(lua_State *L)
{
    return push_shared_address(L, check_handle(L)->fd);
}

static int feed(lua_State *L)
{
    struct handle *handle = check_handle(L);
    uint32_t index = (uint32_t)luaL_checkint(L, 2) - 1;
    double total = luaL_checknumber(L, 3);
    luaL_argcheck(L, index < handle->feed_count, 2, "there is no such feed");
    if (total > (double)handle->board->feeds[index])
        handle->board->feeds[index] = (uint64_t)total;
    return 0;
}

static const void *checked_record(const struct handle *handle, uint32_t offset, size_t bytes)
{
    bool fits =
        offset >= sizeof(struct board) && offset % BOARD_ALIGNMENT == 0 && offset + bytes <= handle->bytes;
    return fits ? (const char *)handle->board + offset : NULL;
}

// A damaged board could hold a circle, so the walk has a budget: the bytes that have been written.
struct walk {
    const struct handle *handle;
    double tick;
    uint64_t budget;
};

static double whole(double number)
{
    return number < 0x1p53 ? (double)(uint64_t)(number + 0.5) : number;
}

static bool spend(struct walk *walk, size_t bytes)
{
    bool affords = bytes <= walk->budget;
    walk->budget -= affords ? bytes : 0;
    return affords;
}

static bool push_tallies(lua_State *L, struct walk *walk, const struct board_region *region)
{
    uint32_t slots = walk->handle->slots;
    int count = 0;
    for (uint32_t offset = region->last_tally; offset;) {
        size_t bytes = sizeof(struct board_tally) + slots * sizeof(uint64_t);
        const struct board_tally *tally = checked_record(walk->handle, offset, bytes);
        if (!tally || !spend(walk, bytes))
            return false;
        lua_createtable(L, (int)slots, 8);
        set_number(L, "pid", region->pid);
        set_number(L, "tid", region->tid);
        set_number(L, "cpu", tally->cpu);
        set_number(L, "turn", tally->turn + 1.0);
        set_number(L, "calls", (double)tally->calls);
        set_number(L, "first", (double)tally->first_start);
        set_number(L, "last", (double)tally->last_stop);
        if (tally->state == SPAN_OPEN)
            set_boolean(L, "open", true);
        for (uint32_t slot = 0; slot < slots; slot++) {
            double sum = (double)tally->sums[slot];
            lua_pushnumber(L, slot == SLOT_TIME ? whole(sum * walk->tick) : sum);
            lua_rawseti(L, -2, (int)slot);
        }
        lua_rawseti(L, -2, ++count);
        offset = tally->previous;
    }
    return true;
}

static const struct board_region *checked_region(const struct handle *handle, uint32_t offset)
{
    const struct board_region *region = checked_record(handle, offset, sizeof *region);
    size_t room = region ? handle->bytes - offset - sizeof *region : 0;
    return region && memchr(region->name, 0, room < BOARD_MAX_NAME + 1 ? room : BOARD_MAX_NAME + 1) ? region
                                                                                                    : NULL;
}

static bool push_records(lua_State *L, struct walk *walk)
{
    lua_newtable(L);
    int count = 0;
    for (uint32_t offset = walk->handle->board->last_region; offset;) {
        const struct board_region *region = checked_region(walk->handle, offset);
        if (!region || !spend(walk, sizeof *region))
            return false;
        const struct board_region *parent = checked_region(walk->handle, region->parent);
        lua_createtable(L, 1, 4);
        set_string(L, "name", region->name);
        set_string(L, "parent", parent ? parent->name : NULL);
        set_boolean(L, "strays", region->strays);
        set_number(L, "unmatched_stops", (double)region->unmatched_stops);
        if (!push_tallies(L, walk, region))
            return false;
        lua_rawseti(L, -2, ++count);
        offset = region->previous;
    }
    return true;
}

static void push_troubles(lua_State *L, const struct handle *handle)
{
    static const char *const reasons[] = {[DROP_UNNAMED] = "unnamed",
                                          [DROP_LONG_NAME] = "long_name",
                                          [DROP_REGIONS] = "regions",
                                          [DROP_MEMORY] = "memory"};
    lua_newtable(L);
    for (int reason = 0; reason < DROP_REASONS; reason++) {
        const struct board_drops *drops = &handle->board->drops[reason];
        if (drops->calls == 0)
            continue;
        lua_createtable(L, 0, 2);
        set_number(L, "calls", (double)drops->calls);
        lua_pushlstring(L, drops->first_name, strnlen(drops->first_name, sizeof drops->first_name));
        lua_setfield(L, -2, "first_name");
        lua_setfield(L, -2, reasons[reason]);
    }
    lua_setfield(L, -2, "drops");
    lua_newtable(L);
    for (uint32_t i = 0; i < handle->group_count; i++) {
        int error = handle->board->group_errors[i];
        if (error == 0)
            continue;
        lua_createtable(L, 0, 2);
        set_string(L, "problem", strerror(error));
        set_number(L, "errno", error);
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_setfield(L, -2, "group_errors");
}

static int read_board(lua_State *L)
{
    const struct handle *handle = check_handle(L);
    const struct board *board = handle->board;
    struct stat file;
    if (fstat(handle->fd, &file) != 0)
        return push_failure(L, errno);
    // Threads that outlive the command may add records meanwhile.
    struct walk walk = {handle, (double)board_tick_scale(handle->origin) / 0x1p32,
                        2 * (uint64_t)file.st_blocks * S_BLKSIZE};
    lua_newtable(L);
    if (board->orders.magic != BOARD_MAGIC || !push_records(L, &walk))
        return push_failure(L, EBADMSG);
    lua_setfield(L, -2, "records");
    set_number(L, "processes", board->processes);
    set_number(L, "switches", board->switches);
    set_number(L, "sample_time", (double)board->sample_ticks * walk.tick / 1e9);
    set_boolean(L, "untranslated", board->kinds_error);
    push_troubles(L, handle);
    return 1;
}

static int close_board(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    if (handle->board) {
        munmap(handle->board, handle->bytes);
        close(handle->fd);
    }
    handle->board = NULL;
    return 0;
}

LUPE_BINDING(board)
{
    static const luaL_Reg methods[] = {{"address", board_address}, {"feed", feed},
                                       {"read", read_board},       {"close", close_board},
                                       {"__gc", close_board},      {NULL, NULL}};
    define_class(L, CLASS, methods);
    static const luaL_Reg functions[] = {{"open", create_board}, {NULL, NULL}};
    luaL_newlib(L, functions);
    set_string(L, "variable", BOARD_VARIABLE);
    set_number(L, "max_name", BOARD_MAX_NAME);
    set_number(L, "max_regions", BOARD_MAX_REGIONS);
    set_boolean(L, "steady_counter", board_has_steady_counter());
    return 1;
}
