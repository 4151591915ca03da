// A loop to try the scripts on: 2 * LENGTH * REPEATS = 4,000,000 FLOPs.
#include <stdio.h>

enum { LENGTH = 1000, REPEATS = 2000 };

static double a[LENGTH], b[LENGTH], c[LENGTH];

int main(void)
{
    for (int i = 0; i < LENGTH; i++) {
        b[i] = i;
        c[i] = LENGTH - i;
    }
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        for (int i = 0; i < LENGTH; i++)
            a[i] += b[i] * c[i];
        __asm__ volatile(""
                         :
                         : "r"(a), "r"(b), "r"(c)
                         : "memory"); // keeps the compiler from merging the repeats
    }
    printf("%g\n", a[1]);
    return 0;
}
