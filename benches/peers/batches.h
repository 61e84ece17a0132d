// The timing of benches/grids/main.rs, for its MPI peers.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Prints the median of five batches, after one that warms up.
static void time_batches(const char *name, int repeats, void (*repeat)(void)) {
    double batches[6];
    for (int batch = 0; batch < 6; batch++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int done = 0; done < repeats; done++) repeat();
        double seconds = MPI_Wtime() - start;
        MPI_Allreduce(&seconds, &batches[batch], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    qsort(batches + 1, 5, sizeof(double), ascending);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) printf("%s %.0f ns\n", name, 1e9 * batches[3] / repeats);
}

static void check(int holds, const char *name) {
    if (holds) return;
    fprintf(stderr, "%s gave a wrong value\n", name);
    MPI_Abort(MPI_COMM_WORLD, 1);
}
