// Transposes of a cube of doubles in slabs with FFTW-MPI: fftw_transpose SIDE REPEATS WISDOM_FILE.
//
// `rows` swaps the first two axes, and `cells` makes the first axis the last. FFTW measures its algorithms and takes the
// best, and may destroy its input. The file keeps its choice for the next run.
#include "batches.h"
#include <fftw3-mpi.h>

static fftw_plan plan;

static void transpose(void) {
    fftw_execute(plan);
}

// The cube as a matrix of `side` x `columns` elements, each of `tuple` doubles.
static void run(const char *name, ptrdiff_t side, ptrdiff_t columns, ptrdiff_t tuple, int repeats) {
    ptrdiff_t shape[] = {side, columns}, rows_in, first_in, rows_out, first_out, block = FFTW_MPI_DEFAULT_BLOCK;
    ptrdiff_t len = fftw_mpi_local_size_many_transposed(2, shape, tuple, block, block, MPI_COMM_WORLD, &rows_in,
                                                        &first_in, &rows_out, &first_out);
    double *in = fftw_alloc_real(len), *out = fftw_alloc_real(len);
    plan = fftw_mpi_plan_many_transpose(side, columns, tuple, block, block, in, out, MPI_COMM_WORLD,
                                        FFTW_MEASURE | FFTW_DESTROY_INPUT);
    for (ptrdiff_t n = 0; n < rows_in * columns * tuple; n++) in[n] = first_in * columns * tuple + n;
    transpose();
    for (ptrdiff_t j = 0, n = 0; j < rows_out; j++)
        for (ptrdiff_t i = 0; i < side; i++)
            for (ptrdiff_t k = 0; k < tuple; k++) check(out[n++] == (i * columns + first_out + j) * tuple + k, name);
    time_batches(name, repeats, transpose);
    fftw_destroy_plan(plan);
    fftw_free(in);
    fftw_free(out);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    fftw_mpi_init();
    int side = atoi(argv[1]), repeats = atoi(argv[2]), rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fftw_import_wisdom_from_filename(argv[3]);
    run("rows", side, side, side, repeats);
    run("cells", side, side * side, 1, repeats);
    fftw_mpi_gather_wisdom(MPI_COMM_WORLD);
    if (rank == 0) fftw_export_wisdom_to_filename(argv[3]);
    return MPI_Finalize();
}
