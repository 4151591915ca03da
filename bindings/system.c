// lupe.core.system: the few calls of libc on files, time and the terminal that Lua lacks.
#include "binding.h"
#include "runtime/clock.h"
#include "runtime/trust.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static int push_call(lua_State *L, int returned)
{
    return push_status(L, returned < 0 ? -errno : 0);
}

static int now(lua_State *L)
{
    lua_pushnumber(L, (double)clock_nanoseconds(CLOCK_MONOTONIC) / 1e9);
    return 1;
}

static int sleep_for(lua_State *L)
{
    double seconds = luaL_checknumber(L, 1);
    struct timespec time = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    return push_call(L, nanosleep(&time, NULL));
}

static int kind(lua_State *L)
{
    struct stat status;
    if (stat(luaL_checkstring(L, 1), &status) != 0)
        return push_failure(L, errno);
    mode_t mode = status.st_mode;
    lua_pushstring(L, S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "folder" : S_ISFIFO(mode) ? "pipe" : "other");
    lua_pushinteger(L, mode & 07777);
    return 2;
}

static int may(lua_State *L)
{
    static const char *const names[] = {"read", "write", "execute", NULL};
    static const int modes[] = {R_OK, W_OK, X_OK};
    return push_call(L, access(luaL_checkstring(L, 1), modes[luaL_checkoption(L, 2, NULL, names)]));
}

static int list(lua_State *L)
{
    DIR *folder = opendir(luaL_checkstring(L, 1));
    if (!folder)
        return push_failure(L, errno);
    lua_newtable(L);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            lua_pushstring(L, entry->d_name);
            lua_rawseti(L, -2, ++count);
        }
    closedir(folder);
    return 1;
}

static int make_folder(lua_State *L)
{
    return push_call(L, mkdir(luaL_checkstring(L, 1), geteuid() == 0 ? 0755 : 0777));
}

static int set_mode(lua_State *L)
{
    return push_call(L, chmod(luaL_checkstring(L, 1), luaL_checkinteger(L, 2)));
}

static int real_path(lua_State *L)
{
    char path[PATH_MAX];
    if (!realpath(luaL_checkstring(L, 1), path))
        return push_failure(L, errno);
    lua_pushstring(L, path);
    return 1;
}

static int is_root(lua_State *L)
{
    lua_pushboolean(L, geteuid() == 0);
    return 1;
}

static int weak_spot(lua_State *L)
{
    char spot[PATH_MAX];
    int found = trust_weak_spot(luaL_checkstring(L, 1), spot);
    if (found < 0)
        return push_failure(L, -found);
    if (found)
        lua_pushstring(L, spot[0] ? spot : "/");
    else
        lua_pushboolean(L, false);
    return 1;
}

// A large write goes past the buffer, so its failure leaves nothing for fflush to fail on.
static int flush_output(lua_State *L)
{
    if (fflush(stdout) != 0)
        return push_failure(L, errno);
    if (!ferror(stdout))
        return push_status(L, 0);
    return push_failure(L, write(STDOUT_FILENO, "", 0) < 0 ? errno : EIO);
}

// That nobody reads a notice is no reason to lose a measurement.
static int tell(lua_State *L)
{
    size_t bytes;
    const char *text = luaL_checklstring(L, 1, &bytes);
    sigset_t broken, former;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &former);
    if (fwrite(text, 1, bytes, stderr) != bytes && errno == EPIPE)
        sigtimedwait(&broken, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return 0;
}

static int terminal(lua_State *L)
{
    struct winsize size;
    if (ioctl(luaL_checkint(L, 1), TIOCGWINSZ, &size) != 0)
        return 0;
    lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
    lua_pushinteger(L, size.ws_row ? size.ws_row : 24);
    return 2;
}

static int seek(lua_State *L)
{
    off_t at = lseek(luaL_checkint(L, 1), (off_t)luaL_optnumber(L, 2, 0),
                     lua_isnoneornil(L, 2) ? SEEK_CUR : SEEK_SET);
    if (at < 0)
        return push_failure(L, errno);
    lua_pushnumber(L, (double)at);
    return 1;
}

static int identity(lua_State *L)
{
    struct utsname names;
    uname(&names);
    lua_createtable(L, 0, 4);
    set_string(L, "host", names.nodename);
    set_string(L, "kernel", names.release);
    set_string(L, "architecture", names.machine);
    set_number(L, "pid", getpid());
    return 1;
}

LUPE_BINDING(system)
{
    static const luaL_Reg functions[] = {
        {"now", now},           {"sleep", sleep_for},     {"kind", kind},
        {"may", may},           {"list", list},           {"make_folder", make_folder},
        {"set_mode", set_mode}, {"real_path", real_path}, {"terminal", terminal},
        {"identity", identity}, {"seek", seek},           {"is_root", is_root},
        {"tell", tell},         {"weak_spot", weak_spot}, {"flush_output", flush_output},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
