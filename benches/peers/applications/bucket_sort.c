/* A bucket sort of random integers. A PE groups its keys by owner, reserves room there with a fetching add, and puts them.
 * After a barrier the owner counts each value. */
#include "application.h"

enum { KEYS = 1 << 18, VALUES = 1 << 12, ROOM = 2 * KEYS };
static int *keys, *grouped, *bucket, *counts, *starts, *ends, tally[VALUES];
static long received;

#ifdef USE_MPI
static int *coming, *places;
static void start_exchange(void) { coming = calloc(pes, sizeof(int)), places = calloc(pes, sizeof(int)); }
static void exchange(void) {
    MPI_Alltoall(counts, 1, MPI_INT, coming, 1, MPI_INT, MPI_COMM_WORLD);
    received = 0;
    for (int pe = 0; pe < pes; pe++) places[pe] = received, received += coming[pe];
    MPI_Alltoallv(grouped, counts, starts, MPI_INT, bucket, coming, places, MPI_INT, MPI_COMM_WORLD);
}
#else
static long *used;
static void start_exchange(void) { used = symmetric(sizeof *used); }
static void exchange(void) {
    shmem_barrier_all();
    for (int shift = 1; shift <= pes; shift++) {
        int pe = (me + shift) % pes;
        shmem_int_put(bucket + shmem_long_atomic_fetch_add(used, counts[pe], pe), grouped + starts[pe], counts[pe], pe);
    }
    shmem_barrier_all();
    received = *used, *used = 0;
}
#endif

static void start(void) {
    uint64_t state = seed(0);
    keys = malloc(KEYS * sizeof(int)), grouped = malloc(KEYS * sizeof(int)), bucket = symmetric(ROOM * sizeof(int));
    counts = calloc(3 * pes, sizeof(int)), starts = counts + pes, ends = starts + pes;
    for (int k = 0; k < KEYS; k++) keys[k] = random_below(&state, pes * VALUES);
    start_exchange();
}

static void step(long number) {
    memset(counts, 0, pes * sizeof(int)), memset(tally, 0, sizeof tally);
    for (int k = 0; k < KEYS; k++) counts[keys[k] / VALUES]++;
    for (int pe = 0, start = 0; pe < pes; start += counts[pe++]) starts[pe] = ends[pe] = start;
    for (int k = 0; k < KEYS; k++) grouped[ends[keys[k] / VALUES]++] = keys[k];
    exchange();
    for (long k = 0; k < received; k++) tally[bucket[k] - me * VALUES]++;
}

static void check(long steps) {
    long difference = 0;
    for (int k = 0; k < KEYS; k++) difference += keys[k];
    for (long value = 0; value < VALUES; value++) difference -= tally[value] * (me * VALUES + value);
    require(sum(difference) == 0 && sum(received) == (long)pes * KEYS, "the bucket sort");
}

const struct application bucket_sort = {"bucket_sort", start, step, check};
