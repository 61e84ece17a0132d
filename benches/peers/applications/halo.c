/* A five-point stencil on bands of rows, which form a ring. A PE puts its first and last rows to its neighbours, with a fence
 * and a flag for each. There are two grids, so no barrier is needed. */
#include "application.h"

#ifndef HALO_ROWS
#define HALO_ROWS 32
#define HALO_COLUMNS 512
#endif
enum { ROWS = HALO_ROWS, COLUMNS = HALO_COLUMNS };
/* Rows 0 and ROWS + 1 are the neighbours'. */
typedef double grid[ROWS + 2][COLUMNS];
static grid *grids;
#define ABOVE ((me + pes - 1) % pes)
#define BELOW ((me + 1) % pes)

#ifdef USE_MPI
static void start_exchange(void) {}
static void exchange(grid cells, long number) {
    MPI_Request requests[4];
    MPI_Irecv(cells[0], COLUMNS, MPI_DOUBLE, ABOVE, 0, MPI_COMM_WORLD, requests);
    MPI_Irecv(cells[ROWS + 1], COLUMNS, MPI_DOUBLE, BELOW, 1, MPI_COMM_WORLD, requests + 1);
    MPI_Isend(cells[ROWS], COLUMNS, MPI_DOUBLE, BELOW, 0, MPI_COMM_WORLD, requests + 2);
    MPI_Isend(cells[1], COLUMNS, MPI_DOUBLE, ABOVE, 1, MPI_COMM_WORLD, requests + 3);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}
#else
static long *flags;
static void start_exchange(void) { flags = symmetric(2 * APART * sizeof *flags); }
static void exchange(grid cells, long number) {
    shmem_double_put(cells[0], cells[ROWS], COLUMNS, BELOW);
    shmem_double_put(cells[ROWS + 1], cells[1], COLUMNS, ABOVE);
    shmem_fence();
    shmem_long_p(flags, number, BELOW);
    shmem_long_p(flags + APART, number, ABOVE);
    shmem_long_wait_until(flags, SHMEM_CMP_GE, number);
    shmem_long_wait_until(flags + APART, SHMEM_CMP_GE, number);
}
#endif

/* The rows' values alternate between 0 and 8 more than the column's number, and a step swaps them and adds 1. */
static double expected(long steps, int i, int j) { return j + steps + (i + steps) % 2 * 8; }

static void start(void) {
    grids = symmetric(2 * sizeof *grids);
    for (int i = 1; i <= ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) grids[0][i][j] = expected(0, i, j);
    start_exchange();
}

static void step(long number) {
    double (*restrict old)[COLUMNS] = grids[(number - 1) % 2], (*restrict new)[COLUMNS] = grids[number % 2];
    exchange(old, number);
    for (int i = 1; i <= ROWS; i++) {
        new[i][0] = expected(number, i, 0), new[i][COLUMNS - 1] = expected(number, i, COLUMNS - 1);
        for (int j = 1; j < COLUMNS - 1; j++)
            new[i][j] = 0.5 * (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) - old[i][j] + 1;
    }
}

static void check(long steps) {
    for (int i = 1; i <= ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) require(grids[steps % 2][i][j] == expected(steps, i, j), "the stencil");
}

const struct application halo = {"halo", start, step, check};
