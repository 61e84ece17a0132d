/* SHMEM_THREAD_MULTIPLE. */
#include "suite.h"
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 30 };
static shmem_team_t own_teams[THREADS];
static shmem_ctx_t shared;
static long syncs[THREADS][SHMEM_SYNC_SIZE];

static void *work(void *argument) {
    long thread = (long)argument, *counters = AT(long, 0), *lock = AT(long, 64), *mine = AT(long, 128 * (thread + 1));
    shmem_ctx_t own;
    CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &own) == 0);
    FOR(round, ROUNDS) {
        shmem_atomic_inc(own, counters, right);
        shmem_set_lock(lock);
        shmem_p(counters + 1, shmem_g(counters + 1, 0) + 1, 0);
        shmem_clear_lock(lock);

        /* The threads run collectives at once: on teams of their own, and on one active set. */
        mine[0] = thread + round;
        shmem_sum_reduce(own_teams[thread], mine + 1, mine, 1);
        shmem_long_sum_to_all(mine + 2, mine, 1, 0, 0, pes, mine + 4, syncs[thread]);
        CHECK(mine[1] == pes * mine[0] && mine[2] == mine[1]);
    }
    shmem_ctx_destroy(own);
    /* The main thread completes these. */
    FOR(round, ROUNDS) shmem_atomic_inc(counters + 2, right), shmem_atomic_inc(shared, counters + 3, right);
    return NULL;
}

void threads(void) {
    pthread_t ids[THREADS];
    long *counters = AT(long, 0);
    fresh(1024);
    CHECK(shmem_ctx_create(0, &shared) == 0);
    FOR(n, THREADS) CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, own_teams + n) == 0);
    FOR(n, THREADS) CHECK(pthread_create(ids + n, NULL, work, (void *)(long)n) == 0);
    FOR(n, THREADS) pthread_join(ids[n], NULL);
    shmem_ctx_quiet(shared), shmem_quiet(), shmem_sync_all();
    CHECK(counters[0] == THREADS * ROUNDS && counters[2] == counters[0] && counters[3] == counters[0]);
    CHECK(shmem_g(counters + 1, 0) == THREADS * ROUNDS * pes);
    FOR(n, THREADS) shmem_team_destroy(own_teams[n]);
    shmem_ctx_destroy(shared);
}
