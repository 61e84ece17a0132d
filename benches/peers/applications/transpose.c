/* B += transpose(A) and A += 1, on bands of rows. A PE transposes each block into a buffer and puts it, with a fence and a
 * flag. The receiver adds it to B, and then answers that its own buffer is free. */
#include "application.h"

enum { BLOCK = 512, TILE = 8 };
static double *a, *b, *outgoing, *incoming;
static long order;

#ifdef USE_MPI
static void start_exchange(void) {}
static void exchange(int to, int from, long round) {
    MPI_Sendrecv(outgoing, BLOCK * BLOCK, MPI_DOUBLE, to, 0, incoming, BLOCK * BLOCK, MPI_DOUBLE, from, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}
static void release(int next, long round) {}
#else
/* `invited` has a word for each receiver. */
static long *arrived, *invited;
static void start_exchange(void) { arrived = symmetric(sizeof(long)), invited = symmetric(pes * sizeof(long)); }
static void exchange(int to, int from, long round) {
    shmem_long_wait_until(invited + to, SHMEM_CMP_GE, round - 1);
    shmem_double_put(incoming, outgoing, BLOCK * BLOCK, to);
    shmem_fence();
    shmem_long_p(arrived, round, to);
    shmem_long_wait_until(arrived, SHMEM_CMP_GE, round);
}
static void release(int next, long round) { shmem_long_p(invited + me, round, next); }
#endif

static void start(void) {
    order = (long)pes * BLOCK;
    a = malloc(BLOCK * order * sizeof *a), b = calloc(BLOCK * order, sizeof *b);
    outgoing = symmetric(BLOCK * BLOCK * sizeof(double)), incoming = symmetric(BLOCK * BLOCK * sizeof(double));
    for (long k = 0; k < BLOCK * order; k++) a[k] = me * BLOCK * order + k;
    start_exchange();
}

static void pack(int column) {
    for (int i0 = 0; i0 < BLOCK; i0 += TILE)
        for (int j0 = 0; j0 < BLOCK; j0 += TILE)
            for (int i = i0; i < i0 + TILE; i++)
                for (int j = j0; j < j0 + TILE; j++) outgoing[j * BLOCK + i] = a[i * order + column * BLOCK + j]++;
}

static void add(const double *block, int column) {
    for (int i = 0; i < BLOCK; i++)
        for (int j = 0; j < BLOCK; j++) b[i * order + column * BLOCK + j] += block[i * BLOCK + j];
}

static void step(long number) {
    pack(me), add(outgoing, me);
    for (int shift = 1; shift < pes; shift++) {
        int to = (me + shift) % pes, from = (me + pes - shift) % pes;
        long round = (number - 1) * (pes - 1) + shift;
        pack(to);
        exchange(to, from, round);
        add(incoming, from);
        release((me + pes - (shift % (pes - 1) + 1)) % pes, round);
    }
}

static void check(long steps) {
    for (long k = 0; k < BLOCK * order; k++)
        require(b[k] == (k % order * order + me * BLOCK + k / order) * steps + steps * (steps - 1) / 2, "the transpose");
}

const struct application transpose = {"transpose", start, step, check};
