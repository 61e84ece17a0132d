/* The jobs "empty" and "barriers" of ../jobs/main.rs, on MPI. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REPEATS = 2000, BATCHES = 7 };

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    int me;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    if (argc > 1 && !strcmp(argv[1], "barriers")) {
        double t[BATCHES];
        for (int batch = 0; batch < BATCHES; batch++) {
            MPI_Barrier(MPI_COMM_WORLD);
            double start = MPI_Wtime();
            for (int i = 0; i < REPEATS; i++) MPI_Barrier(MPI_COMM_WORLD);
            t[batch] = (MPI_Wtime() - start) / REPEATS;
        }
        qsort(t, BATCHES, sizeof *t, ascending);
        if (!me) printf("barrier %.0f ns\n", t[BATCHES / 2] * 1e9);
    }
    MPI_Finalize();
}
