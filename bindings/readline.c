// lupe.core.readline: line editing for the prompt.
#include "binding.h"

#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

enum { COMPLETER = 2 }; // its place on the stack of read_line

static lua_State *reader;
static char *finished_line;
static bool finished;
static size_t word_start; // of the word that is being completed
static volatile sig_atomic_t interrupted, resized;

static void note_signal(int number)
{
    *(number == SIGINT ? &interrupted : &resized) = 1;
}

static void accept_line(char *line)
{
    finished_line = line;
    finished = true;
    rl_callback_handler_remove();
}

// As readline wants them: what replaces the text, then each choice if there are several, then NULL.
static char **make_matches(lua_State *L, const char *text, int completed, int choices)
{
    size_t count = lua_objlen(L, choices) > 1 ? lua_objlen(L, choices) : 0;
    char **matches = calloc(count + 2, sizeof *matches);
    if (!matches)
        return NULL;
    matches[0] = strdup(lua_tostring(L, completed));
    for (size_t i = 1; i <= count; i++) {
        lua_pushlstring(L, text, word_start);
        lua_rawgeti(L, choices, (int)i);
        lua_concat(L, 2);
        matches[i] = strdup(lua_tostring(L, -1));
        lua_pop(L, 1);
    }
    return matches;
}

// No character breaks a word, so `text` is the whole line up to the cursor, and Lua decides where the word
// starts.
static char **complete(const char *text, int start, int end)
{
    (void)start;
    (void)end;
    lua_State *L = reader;
    int top = lua_gettop(L);
    rl_attempted_completion_over = 1;
    rl_completion_append_character = '\0';
    lua_pushvalue(L, COMPLETER);
    lua_pushstring(L, text);
    char **matches = NULL;
    if (lua_pcall(L, 1, 3, 0) == 0 && lua_isstring(L, top + 1) && lua_istable(L, top + 2)) {
        word_start = strnlen(text, lua_tointeger(L, top + 3));
        matches = make_matches(L, text, top + 1, top + 2);
    }
    lua_settop(L, top);
    return matches;
}

static void list_words(char **matches, int count, int width)
{
    char **words = calloc(count + 2, sizeof *words);
    if (!words)
        return;
    for (int i = 0; i <= count; i++)
        words[i] = matches[i] + word_start;
    rl_display_match_list(words, count, width - (int)word_start);
    rl_forced_update_display();
    free(words);
}

static void abandon_line(void)
{
    rl_free_line_state();
    rl_callback_sigcleanup();
    rl_callback_handler_remove();
    fputs("^C\n", rl_outstream);
}

// The two signals come only inside ppoll, so none is missed between the check and the sleep.
static void edit(const char *prompt, const sigset_t *while_asleep)
{
    finished = false;
    finished_line = NULL;
    interrupted = 0;
    rl_callback_handler_install(prompt, accept_line);
    while (!finished && !interrupted) {
        int ready = ppoll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, NULL, while_asleep);
        if (resized)
            rl_resize_terminal();
        resized = 0;
        if (ready > 0)
            rl_callback_read_char();
    }
    if (!finished)
        abandon_line();
}

static int read_line(lua_State *L)
{
    const char *prompt = luaL_checkstring(L, 1);
    luaL_checktype(L, COMPLETER, LUA_TFUNCTION);
    reader = L;
    struct sigaction action = {.sa_handler = note_signal}, former_interrupt, former_resize;
    sigset_t both, former_mask;
    sigemptyset(&both);
    sigaddset(&both, SIGINT);
    sigaddset(&both, SIGWINCH);
    sigprocmask(SIG_BLOCK, &both, &former_mask);
    sigaction(SIGINT, &action, &former_interrupt);
    sigaction(SIGWINCH, &action, &former_resize);
    rl_reset_screen_size();
    edit(prompt, &former_mask);
    sigprocmask(SIG_SETMASK, &former_mask, NULL);
    sigaction(SIGINT, &former_interrupt, NULL);
    sigaction(SIGWINCH, &former_resize, NULL);
    fflush(rl_outstream);
    if (finished)
        lua_pushstring(L, finished_line);
    else
        lua_pushboolean(L, false);
    free(finished_line);
    return 1;
}

static int remember(lua_State *L)
{
    add_history(luaL_checkstring(L, 1));
    return 0;
}

static int start(lua_State *L)
{
    if (!lua_isnoneornil(L, 1))
        rl_read_init_file(luaL_checkstring(L, 1)); // readline then looks for no other
    rl_initialize();
    return 0;
}

LUPE_SEPARATE_BINDING(readline)
{
    setlocale(LC_CTYPE, "");
    rl_readline_name = "lupe";
    rl_catch_signals = 0;
    rl_catch_sigwinch = 0;
    rl_change_environment = 0; // commands must not inherit LINES and COLUMNS
    rl_completer_word_break_characters = "";
    rl_attempted_completion_function = complete;
    rl_completion_display_matches_hook = list_words;
    rl_outstream = isatty(STDOUT_FILENO) ? stdout : stderr;
    static const luaL_Reg functions[] = {
        {"start", start}, {"read", read_line}, {"remember", remember}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
