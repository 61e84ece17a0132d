/* A correct program, for debugging tools to find nothing in. With an argument, it writes past the end of a global. */
#include <assert.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long counter, sum, table[8];
static char undefined[16];
static void *kept;

int main(int argc, char **argv) {
    (void)argv;
    kept = malloc(sizeof undefined);
    void *volatile fresh = kept;
    memcpy(undefined, fresh, sizeof undefined);
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes(), next = (me + 1) % pes;
    long *block = shmem_malloc(1 << 20), *local = calloc(1, 1 << 20);
    local[99] = me;
    shmem_putmem(block, local, 1 << 20, next);
    shmem_long_p(&table[1], me, next);
    shmem_long_atomic_fetch_inc(&counter, 0);
    shmem_barrier_all();
    shmem_getmem(local, block, 1 << 20, next);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &counter, 1);
    assert(local[99] == me && table[1] == block[99] && sum == pes);
    table[6 + argc] = 1;
    shmem_free(block), free(local);
    shmem_finalize();
    if (me == 0) puts("verified");
}
