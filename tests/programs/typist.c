// Usage: typist COMMAND... < SCRIPT. Runs the command on a terminal of its own, and prints all that it shows.
// A line "<TEXT" of the script waits for that text, and ">KEYS" types; a backslash and three octal digits
// are a byte, and "~" waits a moment. The status is the command's, or 99 if an awaited text never came.
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NEVER_CAME = 99, PATIENCE_MS = 20000 };

static char screen[1 << 20];
static size_t filled, seen;

static int read_more(int terminal)
{
    if (poll(&(struct pollfd){.fd = terminal, .events = POLLIN}, 1, PATIENCE_MS) != 1)
        return 0;
    ssize_t got = read(terminal, screen + filled, sizeof screen - 1 - filled);
    filled += got > 0 ? got : 0;
    return got > 0;
}

static int await(int terminal, const char *text)
{
    const char *found;
    while (!(found = strstr(screen + seen, text)))
        if (!read_more(terminal))
            return 0;
    seen = found - screen + strlen(text);
    return 1;
}

static void unescape(char *text)
{
    char *to = text;
    for (; *text && *text != '\n'; text++)
        if (*text == '\\') {
            *to++ = (char)((text[1] - '0') * 64 + (text[2] - '0') * 8 + text[3] - '0');
            text += 3;
        } else {
            *to++ = *text;
        }
    *to = '\0';
}

int main(int argc, char **argv)
{
    int terminal, status = 0, ok = 1;
    pid_t child =
        argc > 1 ? forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 200, .ws_col = 200}) : -1;
    if (child == 0)
        execvp(argv[1], argv + 1);
    if (child <= 0)
        return 2;
    for (char line[4096]; ok && fgets(line, sizeof line, stdin);) {
        unescape(line);
        if (line[0] == '~')
            usleep(100000);
        else
            ok = line[0] == '<' ? await(terminal, line + 1) : write(terminal, line + 1, strlen(line + 1)) > 0;
    }
    while (ok && read_more(terminal))
        ;
    fputs(screen, stdout);
    if (!ok)
        kill(child, SIGKILL);
    waitpid(child, &status, 0);
    return !ok ? NEVER_CAME : WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
