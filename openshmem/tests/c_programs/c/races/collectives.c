/* Collectives read their source and write their destination. */
#include "cases.h"

static void source_that_is_put(void) {
    if (me == 0) RACY(shmem_p(x, 1, 1));
    if (fixed) shmem_barrier_all();
    RACY(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, y, x, 1));
}

static void destination_that_is_got(void) {
    RACY(shmem_long_fcollect(SHMEM_TEAM_WORLD, y, x, 1));
    if (fixed) shmem_sync_all();
    if (me == 0) RACY(use(shmem_g(y, 1)));
}

static void broadcast_orders_from_its_root(void) {
    if (me == 1) RACY(x[3] = 1);
    shmem_long_broadcast(SHMEM_TEAM_WORLD, y, x, 1, fixed ? 1 : 2);
    if (me == 0) RACY(use(shmem_g(&x[3], 1)));
}

static void reduction_completes_no_put(void) {
    if (me == 0) RACY(shmem_p(&x[3], 1, 1));
    if (fixed) shmem_quiet();
    shmem_long_max_reduce(SHMEM_TEAM_WORLD, y, x, 1);
    if (me == 1) RACY(use(x[3]));
}

static void own_buffers_are_free_on_return(void) {
    for (int round = 0; round < 3; round++) {
        x[0] = x[1] = x[2] = round;
        shmem_long_alltoall(SHMEM_TEAM_WORLD, y, x, 1);
        use(y[0] + y[2]);
        shmem_sync_all();
    }
}

static void allocation_is_a_barrier(void) {
    if (me == 0) RACY(shmem_p(x, 1, 1));
    void *block = fixed ? shmem_malloc(8) : NULL;
    if (me == 1) RACY(use(x[0]));
    shmem_free(block);
}

void collective_cases(void) {
    RUN(source_that_is_put, "which reads it");
    RUN(destination_that_is_got, "which writes it");
    RUN(broadcast_orders_from_its_root, "Nothing orders them");
    RUN(reduction_completes_no_put, "before the collective");
    RUN(own_buffers_are_free_on_return, NULL);
    RUN(allocation_is_a_barrier, "Nothing orders them");
}
