// lupe.core.profile
#include "binding.h"
#include "runtime/profile/survey.h"
#include "tally.h"

#include <stdlib.h>

#define READER_CLASS "lupe.core.ProfileReader"

char *__cxa_demangle(const char *name, char *buffer, size_t *bytes, int *status);

struct reader {
    bool open, is_surveying;
    uint32_t next_file;
    struct places places;
    struct survey survey;
};

static struct reader *check_reader(lua_State *L)
{
    struct reader *reader = luaL_checkudata(L, 1, READER_CLASS);
    luaL_argcheck(L, reader->open, 1, "the reader is closed");
    return reader;
}

static int create_reader(lua_State *L)
{
    struct reader *reader = push_object(L, READER_CLASS, sizeof *reader);
    places_start(&reader->places);
    reader->open = true;
    return 1;
}

static int gather(lua_State *L)
{
    struct reader *reader = check_reader(L);
    luaL_argcheck(L, !reader->next_file, 1, "the files are already being read");
    return push_status(L, places_gather(&reader->places, &check_tally(L, 2)->tally, lua_toboolean(L, 3)));
}

static void set_if(lua_State *L, const char *key, uint64_t value)
{
    if (value)
        set_number(L, key, (double)value);
}

static void set_source(lua_State *L, const char *folder, const char *file, uint32_t line)
{
    if (!file || !line)
        return;
    if (folder && *file != '/' && strncmp(file, folder, strlen(folder)) != 0)
        lua_pushfstring(L, "%s/%s", folder, file);
    else
        lua_pushstring(L, file);
    lua_setfield(L, -2, "file");
    set_number(L, "line", line);
}

static void set_position(lua_State *L, const struct position *position)
{
    set_number(L, "function_index", position->function + 1);
    set_if(L, "scope", position->scope);
    set_source(L, position->folder, position->file, position->line);
}

static void fill_function(lua_State *L, const struct survey *survey, const void *record)
{
    (void)survey;
    const struct function *function = record;
    set_number(L, "address", (double)function->address);
    set_number(L, "calls", (double)function->calls);
    set_string(L, "symbol", function->symbol);
    set_string(L, "source_name", function->source_name);
    set_boolean(L, "is_fortran", function->is_fortran);
    set_source(L, function->folder, function->file, function->line);
}

static void fill_loop(lua_State *L, const struct survey *survey, const void *record)
{
    const struct loop *loop = record;
    set_position(L, &survey->positions[loop->test]);
    set_number(L, "function_index", survey->positions[loop->head].function + 1);
    set_number(L, "address", (double)survey->places[loop->head].address);
    set_if(L, "parent", loop->parent);
    set_if(L, "entries", loop->entries);
    if (loop->entries)
        set_number(L, "iterations", (double)loop->iterations);
}

static void fill_scope(lua_State *L, const struct survey *survey, const void *record)
{
    (void)survey;
    const struct scope *scope = record;
    set_string(L, "symbol", scope->name);
    set_if(L, "parent", scope->parent);
    set_source(L, scope->folder, scope->file, scope->line);
}

static void fill_spot(lua_State *L, const struct survey *survey, const void *record)
{
    (void)survey;
    const struct spot *spot = record;
    set_position(L, &spot->position);
    set_if(L, "loop", spot->position.loop);
    kind_set counted = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        counted |= (kind_set)(spot->counts[kind] != 0) << kind;
    lua_createtable(L, 0, __builtin_popcountll(counted));
    set_counts(L, spot->counts, counted);
    set_if(L, "moves_128", spot->counts[MOVES_128]);
    set_if(L, "moves_256", spot->counts[MOVES_256]);
    set_if(L, "moves_512", spot->counts[MOVES_512]);
    set_if(L, "repeated_faults", spot->counts[REPEATED_FAULTS]);
    set_if(L, "later_thread_samples", spot->counts[LATER_THREAD_SAMPLES]);
    set_if(L, "periods", spot->counts[SAMPLES]);
    lua_setfield(L, -2, "counts");
}

static void set_list(lua_State *L, const char *key, const struct survey *survey, const struct table *table,
                     void (*fill)(lua_State *, const struct survey *, const void *))
{
    lua_createtable(L, (int)table->count, 0);
    for (uint32_t i = 0; i < table->count; i++) {
        lua_createtable(L, 0, 6);
        fill(L, survey, table_at(table, i));
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_setfield(L, -2, key);
}

static void end_survey(struct reader *reader)
{
    if (reader->is_surveying)
        survey_close(&reader->survey);
    reader->is_surveying = false;
}

static int next_file(lua_State *L)
{
    struct reader *reader = check_reader(L);
    struct survey *survey = &reader->survey;
    struct code_file *file = NULL;
    end_survey(reader);
    while (!file || !file->places.count) {
        if (reader->next_file == reader->places.files.count)
            return 0;
        file = table_at(&reader->places.files, reader->next_file++);
    }
    reader->is_surveying = true;
    int status = survey_open(survey, &reader->places, file);
    if (status)
        return push_failure(L, -status);
    lua_createtable(L, 0, 6);
    set_string(L, "path", *file->path ? file->path : NULL);
    set_boolean(L, "has_changed", survey->has_changed);
    set_list(L, "functions", survey, &survey->functions, fill_function);
    set_list(L, "loops", survey, &survey->loops, fill_loop);
    set_list(L, "scopes", survey, &survey->scopes, fill_scope);
    set_list(L, "spots", survey, &survey->spots, fill_spot);
    end_survey(reader);
    return 1;
}

static int close_reader(lua_State *L)
{
    struct reader *reader = luaL_checkudata(L, 1, READER_CLASS);
    end_survey(reader);
    store_clear(&reader->places.store);
    reader->open = false;
    return 0;
}

static int demangle(lua_State *L)
{
    int status;
    char *name = __cxa_demangle(luaL_checkstring(L, 1), NULL, NULL, &status);
    lua_pushstring(L, name);
    free(name);
    return 1;
}

LUPE_SEPARATE_BINDING(profile)
{
    static const luaL_Reg methods[] = {{"gather", gather},
                                       {"next_file", next_file},
                                       {"close", close_reader},
                                       {"__gc", close_reader},
                                       {NULL, NULL}};
    static const luaL_Reg functions[] = {{"reader", create_reader}, {"demangle", demangle}, {NULL, NULL}};
    define_class(L, READER_CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
