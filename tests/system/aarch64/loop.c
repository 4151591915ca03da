// `loop N...` runs two instructions N times, in one thread for each N. `loop -u COMMAND...` runs it as
// nobody.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOBODY = 65534, MAX_THREADS = 16 };

static void *loop(void *word)
{
    long rounds = strtol(word, NULL, 10);
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(rounds) : : "cc");
#endif
    return rounds ? word : NULL;
}

int main(int count, char **words)
{
    if (count < 2 || count > MAX_THREADS)
        return 2;
    if (strcmp(words[1], "-u") == 0)
        return setuid(NOBODY) || execv(words[2], words + 2);
    pthread_t threads[MAX_THREADS];
    for (int i = 2; i < count; i++)
        pthread_create(&threads[i], NULL, loop, words[i]);
    loop(words[1]);
    for (int i = 2; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
