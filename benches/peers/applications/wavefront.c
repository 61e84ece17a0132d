/* A sweep in which each cell needs the ones above it and to its left. The PEs hold bands of columns, and form a pipeline: the
 * last cell of each row goes to the next PE, with a fence and a flag. The last cell of all starts the next sweep. */
#include "application.h"

enum { ROWS = 1000, COLUMNS = 100 };
/* Column 0 is the last one of the PE to the left. */
static double cells[ROWS][COLUMNS + 1];

#ifdef USE_MPI
static void start_pipeline(void) {}
static void give(int row, double value, int pe, long number) { MPI_Send(&value, 1, MPI_DOUBLE, pe, 0, MPI_COMM_WORLD); }
static double take(int row, int pe, long number) {
    double value;
    MPI_Recv(&value, 1, MPI_DOUBLE, pe, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return value;
}
#else
static double *edge;
static long *flags;
static void start_pipeline(void) { edge = symmetric(ROWS * sizeof *edge), flags = symmetric(ROWS * sizeof *flags); }
static void give(int row, double value, int pe, long number) {
    shmem_double_p(edge + row, value, pe);
    shmem_fence();
    shmem_long_p(flags + row, number, pe);
}
static double take(int row, int pe, long number) {
    shmem_long_wait_until(flags + row, SHMEM_CMP_EQ, number);
    return edge[row];
}
#endif

static void start(void) {
    for (int j = 0; j <= COLUMNS; j++) cells[0][j] = me * COLUMNS + j;
    for (int i = 0; i < ROWS && me == 0; i++) cells[i][0] = i;
    start_pipeline();
}

static void step(long number) {
    for (int i = 1; i < ROWS; i++) {
        if (me > 0) cells[i][0] = take(i, me - 1, number);
        for (int j = 1; j <= COLUMNS; j++) cells[i][j] = cells[i][j - 1] + (cells[i - 1][j] - cells[i - 1][j - 1]);
        if (me < pes - 1) give(i, cells[i][COLUMNS], me + 1, number);
    }
    if (me == pes - 1) give(0, -cells[ROWS - 1][COLUMNS], 0, number);
    if (me == 0) cells[0][0] = take(0, pes - 1, number);
}

static void check(long steps) {
    require(me < pes - 1 || cells[ROWS - 1][COLUMNS] == steps * (ROWS - 1.0 + pes * COLUMNS), "the wavefront");
}

const struct application wavefront = {"wavefront", start, step, check};
