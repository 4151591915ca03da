// Prints the CPUs of each OpenMP thread, in the order of their numbers.
#include "where.h"

#include <omp.h>

int main(void)
{
#pragma omp parallel
    for (int turn = 0; turn < omp_get_num_threads(); turn++) {
        if (turn == omp_get_thread_num())
            print_own_cpus();
#pragma omp barrier
    }
    return 0;
}
