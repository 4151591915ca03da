#include "will.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 8 };

static char *words[MAX_WORDS + 1];
static volatile sig_atomic_t testator; // a forked child must not carry out its parent's will
static sigset_t mask_before_deferring;

static bool ends_process(int number)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++)
        if (number == harmless[i])
            return false;
    return true;
}

// The program inherits a full signal mask, so a second Ctrl-C does not stop it.
static void carry_out(void)
{
    if (testator != getpid())
        return;
    testator = 0;
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    pid_t pid = _Fork();
    if (pid == 0) {
        execve(words[0], words, environ);
        _exit(127);
    }
    if (pid > 0)
        waitpid(pid, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
}

static void die(int number)
{
    carry_out();
    signal(number, SIG_DFL);
    raise(number);
}

static void replace_handlers(void (*from)(int), void (*to)(int))
{
    struct sigaction action = {.sa_handler = to}, present;
    sigfillset(&action.sa_mask);
    for (int number = 1; number < NSIG; number++)
        if (ends_process(number) && sigaction(number, NULL, &present) == 0 && present.sa_handler == from)
            sigaction(number, &action, NULL);
}

int will_set(char *const *argv)
{
    static bool registered;
    testator = 0;
    replace_handlers(die, SIG_DFL);
    for (int i = 0; i < MAX_WORDS; i++) {
        free(words[i]);
        words[i] = NULL;
    }
    if (!argv)
        return 0;
    for (int i = 0; argv[i]; i++) {
        if (i == MAX_WORDS)
            return -E2BIG;
        words[i] = strdup(argv[i]);
        if (!words[i])
            return -ENOMEM;
    }
    if (!registered && atexit(carry_out) != 0)
        return -ENOMEM;
    registered = true;
    testator = getpid();
    replace_handlers(SIG_DFL, die);
    return 0;
}

void will_defer_signals(bool defer)
{
    sigset_t all;
    sigfillset(&all);
    if (defer)
        pthread_sigmask(SIG_BLOCK, &all, &mask_before_deferring);
    else
        pthread_sigmask(SIG_SETMASK, &mask_before_deferring, NULL);
}
