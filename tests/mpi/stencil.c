// A Jacobi stencil in MPI and OpenMP. Each point of each sweep takes three FLOPs, and rank r has (r + 1) *
// POINTS. Usage: stencil POINTS SWEEPS [exit|leave|kill|fault|abort[=CODE]|error|late|sleep RANK]
#include <likwid-marker.h>
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS = 64 };

static void say_where(int rank, int size)
{
    int cpus[MOST_THREADS], threads = 0;
#pragma omp parallel
    {
        cpu_set_t mask;
        sched_getaffinity(0, sizeof mask, &mask);
        cpus[omp_get_thread_num() % MOST_THREADS] = CPU_COUNT(&mask) == 1 ? sched_getcpu() : -1;
#pragma omp single
        threads = omp_get_num_threads();
    }
    char host[64];
    gethostname(host, sizeof host);
    char line[1024]; // MPICH leaves standard output without a buffer
    int length = sprintf(line, "rank %d of %d on %s:", rank, size, host);
    for (int i = 0; i < threads && i < MOST_THREADS; i++)
        length += sprintf(line + length, " %d", cpus[i]);
    line[length++] = '\n';
    fwrite(line, 1, (size_t)length, stdout);
    fflush(stdout);
}

static void exchange(double *values, long points, int rank, int size)
{
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    MPI_Sendrecv(values + 1, 1, MPI_DOUBLE, left, 0, values + points + 1, 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(values + points, 1, MPI_DOUBLE, right, 1, values, 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void sweep(const double *from, double *to, long points)
{
#pragma omp parallel
    {
        LIKWID_MARKER_START("sweep");
#pragma omp for schedule(static) nowait
        for (long i = 1; i <= points; i++)
            to[i] = (from[i - 1] + from[i] + from[i + 1]) * 0.3;
        LIKWID_MARKER_STOP("sweep");
    }
}

static void misbehave(const char *how)
{
    if (strcmp(how, "exit") == 0)
        exit(7);
    if (strcmp(how, "leave") == 0)
        exit(0);
    if (strcmp(how, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(how, "fault") == 0)
        raise(SIGSEGV);
    if (strncmp(how, "abort", 5) == 0)
        MPI_Abort(MPI_COMM_WORLD, how[5] ? (int)strtol(how + 6, NULL, 10) : 9);
    if (strcmp(how, "error") == 0)
        MPI_Send(how, -1, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    if (strcmp(how, "sleep") == 0) {
        puts("sleeping");
        fflush(stdout);
        sleep(50);
    }
}

int main(int argc, char **argv)
{
    int rank, size, level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long points = (rank + 1) * strtol(argv[1], NULL, 10), sweeps = strtol(argv[2], NULL, 10);
    const char *how = argc > 4 && strtol(argv[4], NULL, 10) == rank ? argv[3] : "";
    LIKWID_MARKER_INIT;
    say_where(rank, size);
    double *values = calloc(2 * (points + 2), sizeof *values), *halves[] = {values, values + points + 2};
    for (long step = 0; step < sweeps; step++) {
        exchange(halves[step % 2], points, rank, size);
        sweep(halves[step % 2], halves[1 - step % 2], points);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    misbehave(how);
    MPI_Barrier(MPI_COMM_WORLD);
    free(values);
    LIKWID_MARKER_CLOSE;
    MPI_Finalize();
    return strcmp(how, "late") == 0 ? 5 : 0;
}
