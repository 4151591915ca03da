// lupe.core.pipe: a pipe that a command writes to and Lupe reads while it waits.
#include "binding.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLASS "lupe.core.Pipe"

enum { READER, WRITER };

struct pipe {
    bool open[2];
    int ends[2];
};

static int make_pipe(lua_State *L)
{
    struct pipe *pipe = push_object(L, CLASS, sizeof *pipe);
    if (pipe2(pipe->ends, O_CLOEXEC) != 0)
        return push_failure(L, errno);
    pipe->open[READER] = pipe->open[WRITER] = true;
    lua_pushinteger(L, pipe->ends[WRITER]);
    return 2;
}

static void close_end(struct pipe *pipe, int end)
{
    if (pipe->open[end])
        close(pipe->ends[end]);
    pipe->open[end] = false;
}

static int read_some(lua_State *L)
{
    struct pipe *pipe = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, pipe->open[READER], 1, "the pipe is closed");
    close_end(pipe, WRITER);
    char bytes[1 << 16];
    struct pollfd source = {.fd = pipe->ends[READER], .events = POLLIN};
    bool ready = poll(&source, 1, (int)(luaL_checknumber(L, 2) * 1000)) > 0;
    ssize_t count = ready ? read(source.fd, bytes, sizeof bytes) : 0;
    if (ready && count <= 0)
        return 0;
    lua_pushlstring(L, bytes, (size_t)count);
    return 1;
}

static int close_pipe(lua_State *L)
{
    struct pipe *pipe = luaL_checkudata(L, 1, CLASS);
    close_end(pipe, READER);
    close_end(pipe, WRITER);
    return 0;
}

static int unread(lua_State *L)
{
    int count = 0;
    lua_pushinteger(L, ioctl(luaL_checkint(L, 1), FIONREAD, &count) == 0 ? count : 0);
    return 1;
}

LUPE_BINDING(pipe)
{
    static const luaL_Reg methods[] = {
        {"read", read_some}, {"close", close_pipe}, {"__gc", close_pipe}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"open", make_pipe}, {"unread", unread}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
