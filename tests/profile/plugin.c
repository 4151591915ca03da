#ifndef WORK
#define WORK work
#endif

double WORK(long count)
{
    volatile double sum = 0;
    for (long i = 0; i < count; i++)
        sum = sum + 1;
    return sum;
}
