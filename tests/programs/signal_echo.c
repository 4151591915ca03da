// Creates the file that its argument names once it is ready, then prints each signal that comes, until
// SIGTERM.
#include <signal.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    FILE *ready = argc == 2 ? fopen(argv[1], "w") : NULL;
    if (!ready || fclose(ready) != 0)
        return 2;
    for (int number = 0; number != SIGTERM && sigwait(&all, &number) == 0; fflush(stdout))
        printf("signal %d\n", number);
    return 42;
}
