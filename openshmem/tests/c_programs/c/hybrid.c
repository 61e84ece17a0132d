/* Uses MPI too: started `before` or `after` OpenSHMEM, or `never`. */
#include <mpi.h>
#include <shmem.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    int uses_mpi = strcmp(argv[1], "never") != 0, is_first = strcmp(argv[1], "before") == 0, rank;
    if (is_first) MPI_Init(&argc, &argv);
    shmem_init();
    if (uses_mpi && !is_first) MPI_Init(&argc, &argv);
    rank = shmem_my_pe();
    if (uses_mpi) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (shmem_my_pe() == 1) printf("PE 1 has rank %d\n", rank);
    if (uses_mpi && !is_first) MPI_Finalize();
    shmem_finalize();
    if (is_first) MPI_Finalize();
}
