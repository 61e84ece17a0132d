/* A histogram by one atomic add for each sample, on a table so small that it stays in the caches. */
#include "application.h"

enum { WORDS = 1000, SAMPLES = 20000 };
static long *table;
static struct { int pe, offset; } samples[SAMPLES];

#ifdef USE_MPI
static MPI_Win window;
static void start_table(void) {
    MPI_Win_allocate(WORDS * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &table, &window);
    memset(table, 0, WORDS * sizeof(long));
    barrier();
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
}
static void add(int offset, int pe) {
    static const long one = 1;
    MPI_Accumulate(&one, 1, MPI_LONG, pe, offset, 1, MPI_LONG, MPI_SUM, window);
}
static void complete(void) { MPI_Win_flush_all(window), barrier(); }
static void stop_table(void) { MPI_Win_unlock_all(window), MPI_Win_free(&window); }
#else
static void start_table(void) { table = symmetric(WORDS * sizeof(long)); }
static void add(int offset, int pe) { shmem_long_atomic_add(table + offset, 1, pe); }
static void complete(void) { barrier(); }
static void stop_table(void) {}
#endif

static void start(void) {
    uint64_t state = seed(0);
    for (int k = 0; k < SAMPLES; k++) samples[k].pe = random_below(&state, pes), samples[k].offset = random_below(&state, WORDS);
    start_table();
}

static void step(long number) {
    for (int k = 0; k < SAMPLES; k++) add(samples[k].offset, samples[k].pe);
    complete();
}

static void check(long steps) {
    long difference = 0;
    for (int k = 0; k < SAMPLES; k++) difference += steps * (samples[k].pe * WORDS + samples[k].offset + 1);
    for (int k = 0; k < WORDS; k++) difference -= table[k] * (me * WORDS + k + 1);
    require(sum(difference) == 0, "the histogram");
    stop_table();
}

const struct application histogram = {"histogram", start, step, check};
