// lupe.core.tally
#include "tally.h"
#include "binding.h"
#include "runtime/exact/model/machine.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char *const kind_names[] = {
#define X(name) #name,
    LUPE_KINDS(X)
#undef X
        NULL};

struct tally_handle *check_tally(lua_State *L, int index)
{
    struct tally_handle *handle = luaL_checkudata(L, index, TALLY_CLASS);
    luaL_argcheck(L, handle->open, index, "the tally is closed");
    return handle;
}

void set_counts(lua_State *L, const uint64_t counts[KIND_COUNT], kind_set kinds)
{
    for (; kinds; kinds &= kinds - 1)
        set_number(L, kind_names[__builtin_ctzll(kinds)], (double)counts[__builtin_ctzll(kinds)]);
}

// Zero unless reading it uses it up.
static uint64_t input_inode(void)
{
    struct stat input;
    return fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode))
               ? input.st_ino
               : 0;
}

static int create_tally(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    uint64_t sample_ns = (uint64_t)(luaL_optnumber(L, 2, 0) * 1e9);
    bool keeps_running_totals = lua_toboolean(L, 3), watches_input = lua_toboolean(L, 4);
    kind_set wanted = 0;
    for (int i = 1; i <= (int)lua_objlen(L, 1); i++) {
        lua_rawgeti(L, 1, i);
        wanted |= (kind_set)1 << luaL_checkoption(L, -1, NULL, kind_names);
        lua_pop(L, 1);
    }
    struct tally_handle *handle = push_object(L, TALLY_CLASS, sizeof *handle);
    int status =
        tally_open(&handle->tally, (struct ledger_orders){.wanted = wanted,
                                                          .sample_ns = sample_ns,
                                                          .keeps_running_totals = keeps_running_totals,
                                                          .input_inode = watches_input ? input_inode() : 0});
    handle->wanted = wanted;
    handle->open = status == 0;
    return handle->open ? 1 : push_failure(L, -status);
}

static int ledger_path(lua_State *L)
{
    return push_descriptor_path(L, check_tally(L, 1)->tally.fd);
}

// Of the table on top of the stack.
static uint32_t whole_field(lua_State *L, const char *key)
{
    lua_getfield(L, -1, key);
    uint32_t value = (uint32_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

static void read_seat(lua_State *L, struct model_seat *seat)
{
    seat->cpu = (int32_t)whole_field(L, "cpu");
    seat->socket = whole_field(L, "socket");
    for (int level = 0; level < MODEL_LEVELS && level < (int)lua_objlen(L, -1); level++) {
        lua_rawgeti(L, -1, level + 1);
        seat->caches[level] = (struct model_cache){whole_field(L, "sets"), whole_field(L, "ways"),
                                                   whole_field(L, "first_seat")};
        lua_pop(L, 1);
    }
}

static int describe_machine(lua_State *L)
{
    struct tally_handle *handle = check_tally(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    struct model_machine *machine = memset(lua_newuserdata(L, sizeof *machine), 0, sizeof *machine);
    lua_pushvalue(L, 2);
    machine->line_shift = __builtin_ffs((int)whole_field(L, "line_size")) - 1;
    machine->levels = whole_field(L, "levels");
    machine->tlb_sets = whole_field(L, "tlb_sets");
    machine->tlb_ways = whole_field(L, "tlb_ways");
    machine->huge_pages = whole_field(L, "huge_pages");
    lua_getfield(L, -1, "seats");
    machine->seat_count = lua_objlen(L, -1);
    for (int seat = 0; seat < MODEL_SEATS && seat < (int)machine->seat_count; seat++) {
        lua_rawgeti(L, -1, seat + 1);
        read_seat(L, &machine->seats[seat]);
        lua_pop(L, 1);
    }
    if (!is_sound_machine(machine)) {
        lua_pushnil(L);
        lua_pushstring(L, "the model takes lines of 64 to 256 bytes, caches of up to 4 GB, and 4096 CPUs");
        return 2;
    }
    size_t bytes = offsetof(struct model_machine, seats[machine->seat_count]);
    return push_status(L, pwrite(handle->tally.fd, machine, bytes, MODEL_MACHINE_OFFSET) < 0 ? -errno : 0);
}

static void push_row(lua_State *L, const struct tally_row *row, kind_set wanted)
{
    lua_createtable(L, 0, 5);
    if (row->tid) {
        set_number(L, "pid", row->pid);
        set_number(L, "tid", row->tid);
        set_number(L, "cpu", row->cpu);
        set_number(L, "time", (double)(row->end_ns - row->start_ns) / 1e9);
    }
    lua_createtable(L, 0, __builtin_popcountll(wanted));
    set_counts(L, row->counts, wanted);
    lua_setfield(L, -2, "counts");
}

// How many earlier threads had this row's ids. The table on top of the stack remembers that.
static int count_namesakes(lua_State *L, const struct tally_row *row)
{
    double key = (double)row->pid * (1 << 23) + row->tid;
    lua_pushnumber(L, key);
    lua_rawget(L, -2);
    int earlier = lua_isnil(L, -1) ? 0 : (int)lua_tointeger(L, -1) + row->is_new;
    lua_pop(L, 1);
    lua_pushnumber(L, key);
    lua_pushinteger(L, earlier);
    lua_rawset(L, -3);
    return earlier;
}

static int read_rows(lua_State *L)
{
    struct tally_handle *handle = check_tally(L, 1);
    struct tally_row *rows;
    size_t count;
    int status = tally_rows(&handle->tally, &rows, &count);
    lua_createtable(L, (int)count, 0);
    lua_newtable(L);
    for (size_t i = 0; !status && i < count; i++) {
        int namesakes = count_namesakes(L, &rows[i]);
        push_row(L, &rows[i], handle->wanted);
        if (namesakes)
            set_number(L, "namesakes", namesakes);
        lua_rawseti(L, -3, (int)i + 1);
    }
    lua_pop(L, 1);
    free(rows);
    return status ? push_failure(L, -status) : 1;
}

static void set_notices(lua_State *L, const char *key, const struct ledger *header, enum notice_level level)
{
    lua_newtable(L);
    for (const struct notice *notice = header->notices; notice < header->notices + LEDGER_NOTICES; notice++) {
        if (notice->level != level)
            continue;
        lua_pushlstring(L, notice->text, strnlen(notice->text, sizeof notice->text));
        lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
    }
    lua_setfield(L, -2, key);
}

static int read_state(lua_State *L)
{
    struct tally_handle *handle = check_tally(L, 1);
    struct ledger *header = malloc(sizeof *header);
    int status = header ? tally_header(&handle->tally, header) : -ENOMEM;
    if (!status) {
        lua_newtable(L);
        set_number(L, "processes", header->processes);
        set_number(L, "untranslated", header->untranslated);
        set_number(L, "refused", header->refused);
        set_boolean(L, "took_input", header->took_input);
        set_number(L, "kernel_samples", (double)header->kernel_samples);
        set_number(L, "translator_samples", (double)header->translator_samples);
        set_number(L, "program_interrupts", (double)header->program_interrupts);
        set_notices(L, "why_untranslated", header, NOTICE_UNTRANSLATED);
        set_notices(L, "why_refused", header, NOTICE_REFUSED);
    }
    if (!status && header->start_error) {
        set_number(L, "start_errno", header->start_error);
        set_string(L, "start_error", strerror(header->start_error));
    }
    free(header);
    return status ? push_failure(L, -status) : 1;
}

static int close_tally(lua_State *L)
{
    struct tally_handle *handle = luaL_checkudata(L, 1, TALLY_CLASS);
    if (handle->open)
        close(handle->tally.fd);
    handle->open = false;
    return 0;
}

static void push_kinds(lua_State *L, kind_set kinds)
{
    lua_createtable(L, 0, KIND_COUNT);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (kinds >> kind & 1)
            set_number(L, kind_names[kind], kind + 1);
}

static int translated_kinds(lua_State *L)
{
    kind_set counted = getauxval(LEDGER_AUXILIARY_KEY);
    if (!counted)
        return 0;
    push_kinds(L, counted);
    return 1;
}

static int read_own(lua_State *L)
{
    uint64_t totals[KIND_COUNT];
    luaL_checktype(L, 1, LUA_TTABLE);
    if (syscall(LEDGER_READ_CALL, totals) != KIND_COUNT)
        return push_failure(L, errno);
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        lua_pushnumber(L, (double)totals[kind]);
        lua_rawseti(L, 1, kind + 1);
    }
    return push_status(L, 0);
}

LUPE_BINDING(tally)
{
    static const luaL_Reg methods[] = {
        {"path", ledger_path},  {"rows", read_rows},   {"state", read_state}, {"describe", describe_machine},
        {"close", close_tally}, {"__gc", close_tally}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"open", create_tally}, {"translated_kinds", translated_kinds}, {"read_own", read_own}, {NULL, NULL}};
    define_class(L, TALLY_CLASS, methods);
    luaL_newlib(L, functions);
    set_string(L, "variable", LEDGER_VARIABLE);
    push_kinds(L, EVERY_KIND);
    lua_setfield(L, -2, "kinds");
    push_kinds(L, MODELLED_KINDS);
    lua_setfield(L, -2, "modelled");
    return 1;
}
