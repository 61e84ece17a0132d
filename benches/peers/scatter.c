/* PETSc's VecScatter on the indices of benches/plan.rs, which describes the rows, timed in the same way.
 *
 *     scatter PATTERN_COUNT...
 */
#include <petscvec.h>

enum { PART = 1 << 20, BATCHES = 7 };
static const double BATCH = 0.008;

static int me, pes;
static Vec x, values;
static VecScatter scatter;

static uint64_t random_word(uint64_t k) {
    uint64_t word = (((uint64_t)me << 32 | k) + 1) * 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

static PetscInt index_of(const char *row, long count, long k) {
    long len = (long)PART * pes, half = count / 2, spacing = strncmp(row, "mesh", 4) ? 1 : 8;
    if (!strncmp(row, "random", 6)) return random_word(k) % len;
    long start = k < half ? len + (long)me * PART - half * spacing : (long)(me + 1) * PART;
    return (start + k % half * spacing + random_word(k) % spacing) % len;
}

static void gather(void) {
    PetscCallAbort(PETSC_COMM_WORLD, VecScatterBegin(scatter, x, values, INSERT_VALUES, SCATTER_FORWARD));
    PetscCallAbort(PETSC_COMM_WORLD, VecScatterEnd(scatter, x, values, INSERT_VALUES, SCATTER_FORWARD));
}

static void add(void) {
    PetscCallAbort(PETSC_COMM_WORLD, VecScatterBegin(scatter, values, x, ADD_VALUES, SCATTER_REVERSE));
    PetscCallAbort(PETSC_COMM_WORLD, VecScatterEnd(scatter, values, x, ADD_VALUES, SCATTER_REVERSE));
}

static double batch(void (*call)(void), long repeats) {
    MPI_Barrier(MPI_COMM_WORLD);
    double time = MPI_Wtime();
    for (long n = 0; n < repeats; n++) call();
    time = MPI_Wtime() - time;
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return time;
}

static double nanoseconds(void (*call)(void)) {
    long repeats = 2;
    batch(call, repeats);
    while (batch(call, repeats) < BATCH) repeats *= 2;
    double times[BATCHES];
    for (int n = 0; n < BATCHES; n++) times[n] = batch(call, repeats);
    PetscSortReal(BATCHES, times);
    return 1e9 * times[BATCHES / 2] / repeats;
}

static PetscErrorCode run(const char *row) {
    long count = atol(strchr(row, '_') + 1);
    PetscInt *indices;
    PetscScalar *elements;
    IS list;
    PetscCall(PetscMalloc1(count, &indices));
    for (long k = 0; k < count; k++) indices[k] = index_of(row, count, k);
    PetscCall(VecGetArray(x, &elements));
    for (long k = 0; k < PART; k++) elements[k] = (long)me * PART + k;
    PetscCall(VecRestoreArray(x, &elements));
    PetscCall(ISCreateGeneral(PETSC_COMM_SELF, count, indices, PETSC_OWN_POINTER, &list));
    PetscCall(VecCreateSeq(PETSC_COMM_SELF, count, &values));
    PetscCall(VecScatterCreate(x, list, values, NULL, &scatter));

    double gathering = nanoseconds(gather);
    PetscCall(VecGetArray(values, &elements));
    for (long k = 0; k < count; k++) PetscCheck(elements[k] == indices[k], PETSC_COMM_SELF, PETSC_ERR_PLIB, "wrong value");
    PetscCall(VecRestoreArray(values, &elements));
    double adding = nanoseconds(add);
    if (me == 0) printf("%s %.1f ns\n%s_add %.1f ns\n", row, gathering, row, adding);

    PetscCall(VecScatterDestroy(&scatter));
    PetscCall(VecDestroy(&values));
    return ISDestroy(&list);
}

int main(int argc, char **argv) {
    PetscCall(PetscInitialize(NULL, NULL, NULL, NULL));
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    PetscCall(VecCreateMPI(PETSC_COMM_WORLD, PART, PETSC_DETERMINE, &x));
    for (int n = 1; n < argc; n++) PetscCall(run(argv[n]));
    PetscCall(VecDestroy(&x));
    return PetscFinalize();
}
