/* Completion and order: barriers, quiet, fence, waits, signals, locks, contexts and teams. */
#include "cases.h"
#include <unistd.h>

static void tell(int pe) { shmem_atomic_set(&flag, 1, pe); }
static void hear(void) { shmem_wait_until(&flag, SHMEM_CMP_EQ, 1); }

static void one_pe_races_with_itself(void) {
    if (me != 0) return;
    RACY(shmem_p(x, 1, 1));
    if (fixed) shmem_quiet();
    RACY(use(shmem_g(x, 1)));
}

static void quiet_synchronises_with_nobody(void) {
    if (me == 0) RACY(shmem_p(x, 1, 1));
    shmem_quiet();
    if (fixed) shmem_sync_all();
    if (me == 1) RACY(use(x[0]));
}

static void sync_completes_no_put(void) {
    if (me == 0) RACY(shmem_p(x, 1, 1));
    if (fixed) shmem_quiet();
    shmem_sync_all();
    shmem_quiet();
    if (me == 1) RACY(use(x[0]));
}

static void sync_completes_a_store(void) {
    if (me == 1) RACY(x[0] = 1);
    if (fixed) shmem_sync_all();
    if (me == 0) RACY(use(shmem_g(x, 1)));
}

static void quiet_toward_another_pe(void) {
    int toward = fixed ? 1 : 2;
    if (me == 0) RACY(shmem_p(x, 1, 1));
    shmem_pe_quiet(&toward, 1);
    shmem_sync_all();
    if (me == 1) RACY(use(x[0]));
}

static void two_puts_need_a_fence(void) {
    if (me != 0) return;
    RACY(shmem_p(x, 1, 1));
    if (fixed) shmem_fence();
    RACY(shmem_p(x, 2, 1));
}

static void fence_orders_no_nonblocking_get(void) {
    if (me != 0) return;
    RACY(shmem_get_nbi(y, x, 1, 1));
    fixed ? shmem_quiet() : shmem_fence();
    RACY(shmem_p(x, 2, 1));
}

static void flag_needs_a_fence(void) {
    if (me == 0) {
        RACY(shmem_put_nbi(x, y, 4, 1));
        if (fixed) shmem_fence();
        tell(1);
    }
    if (me == 1) hear(), RACY(use(x[3]));
}

static void flag_that_is_put(void) {
    if (me == 0) {
        RACY(shmem_p(x, 1, 1));
        if (fixed) shmem_fence();
        shmem_p(&flag, 1, 1);
    }
    if (me == 1) hear(), RACY(use(x[0]));
}

static void fence_is_for_one_target(void) {
    if (me == 0) {
        RACY(shmem_p(x, 1, 1));
        fixed ? shmem_quiet() : shmem_fence();
        tell(2);
    }
    if (me == 2) hear(), RACY(use(shmem_g(x, 1)));
}

static void order_is_passed_on(void) {
    if (me == 0) RACY(shmem_p(x, 1, 2)), shmem_quiet(), tell(1);
    if (me == 1 && fixed) hear();
    if (me == 1) tell(2);
    if (me == 2) hear(), RACY(use(x[0]));
}

static void polling_by_loads(void) {
    if (me == 0) RACY(shmem_atomic_set(&flag, 1, 1)), shmem_quiet();
    if (me == 1 && fixed) while (!shmem_test(&flag, SHMEM_CMP_EQ, 1)) {}
    if (me == 1) while (!RACY(*(volatile long *)&flag)) usleep(100);
}

static void waiting_for_one_of_two(void) {
    if (me != 1) RACY(shmem_p(&x[me], 1, 1)), shmem_fence(), shmem_atomic_set(&y[me / 2], 1, 1);
    if (me == 1) shmem_wait_until_all(y, 1 + fixed, NULL, SHMEM_CMP_EQ, 1), RACY(use(x[2]));
}

static void waiting_for_any(void) {
    if (me == 0) RACY(shmem_p(x, 1, 1)), fixed ? shmem_fence() : use(0), shmem_atomic_set(&y[2], 1, 1);
    if (me == 1) use(shmem_wait_until_any(y, 4, NULL, SHMEM_CMP_NE, 0));
    if (me == 1) RACY(use(x[0]));
}

static void signal_vouches_for_its_own_data(void) {
    if (me == 0) {
        RACY(shmem_p(&x[1], 1, 1));
        if (fixed) shmem_fence();
        shmem_put_signal(x, y, 1, &signal_word, 1, SHMEM_SIGNAL_SET, 1);
    }
    if (me != 1) return;
    shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 1), use(x[0]);
    RACY(use(x[1]));
}

static void signal_that_is_polled(void) {
    if (me == 0) RACY(shmem_put_signal_nbi(x, y, 1, &signal_word, 1, SHMEM_SIGNAL_ADD, 1));
    if (me == 1 && fixed) while (shmem_signal_fetch(&signal_word) == 0) {}
    if (me == 1) RACY(use(x[0]));
}

/* Both signals have come before the wait begins. */
static void waiting_for_too_few_signals(void) {
    if (me == 0) {
        shmem_put_signal(&x[0], y, 1, &signal_word, 1, SHMEM_SIGNAL_ADD, 1), shmem_fence();
        RACY(shmem_put_signal(&x[1], y, 1, &signal_word, 1, SHMEM_SIGNAL_ADD, 1));
    }
    if (me != 1) return;
    usleep(20000), shmem_wait_until(&signal_word, SHMEM_CMP_GE, 1 + fixed), use(x[0]);
    RACY(use(x[1]));
}

static void next_round_needs_an_answer(void) {
    for (uint64_t round = 1; round <= 3; round++) {
        if (me == 0) RACY(shmem_put_signal(x, y, 1, &signal_word, round, SHMEM_SIGNAL_SET, 1)), shmem_quiet();
        if (me == 0 && fixed) shmem_wait_until(&flag, SHMEM_CMP_EQ, round);
        if (me == 1) shmem_wait_until(&signal_word, SHMEM_CMP_GE, round), RACY(use(x[0])), shmem_atomic_inc(&flag, 0);
    }
}

static void reply_frees_the_source(void) {
    if (me == 0) RACY(shmem_put_signal_nbi(x, y, 1, &signal_word, 1, SHMEM_SIGNAL_SET, 1));
    if (me == 0) hear(), RACY(y[0] = 2);
    if (me == 1 && fixed) shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 1);
    if (me == 1) tell(0);
}

static void one_side_takes_no_lock(void) {
    if (me == 0) shmem_set_lock(&lock), RACY(shmem_p(x, 1, 1)), shmem_clear_lock(&lock);
    if (me == 2 && fixed) while (shmem_test_lock(&lock)) {}
    if (me == 2) RACY(use(shmem_g(x, 1)));
    if (me == 2 && fixed) shmem_clear_lock(&lock);
}

static void two_locks(void) {
    static long other;
    long *mine = me == 0 && !fixed ? &other : &lock;
    shmem_set_lock(mine), RACY(shmem_p(x, me, 1)), shmem_clear_lock(mine);
}

static void lock_that_is_read(void) {
    if (me == 0) RACY(shmem_set_lock(&lock)), shmem_clear_lock(&lock);
    if (fixed) shmem_sync_all();
    if (me == 1) RACY(use(*(volatile long *)&lock));
}

static void with_context(void (*body)(shmem_ctx_t)) {
    shmem_ctx_t context;
    shmem_ctx_create(0, &context), body(context), shmem_ctx_destroy(context);
}

static void barrier_on(shmem_ctx_t context) {
    if (me == 0) RACY(shmem_p(context, x, 1, 1));
    if (fixed) shmem_ctx_quiet(context);
    shmem_barrier_all();
    if (me == 1) RACY(use(x[0]));
}

static void fence_on(shmem_ctx_t context) {
    if (me == 0) RACY(shmem_p(context, x, 1, 1)), shmem_ctx_fence(context);
    if (me == 0) shmem_atomic_set(fixed ? context : SHMEM_CTX_DEFAULT, &flag, 1, 1);
    if (me == 1) hear(), RACY(use(x[0]));
}

static void unlock_on(shmem_ctx_t context) {
    shmem_set_lock(&lock);
    RACY(shmem_p(fixed ? SHMEM_CTX_DEFAULT : context, x, 1, 1));
    shmem_clear_lock(&lock);
}

static void barrier_covers_the_default_context(void) { with_context(barrier_on); }
static void fence_is_for_one_context(void) { with_context(fence_on); }
static void unlock_covers_the_default_context(void) { with_context(unlock_on); }

static void team_that_lacks_the_reader(void) {
    shmem_team_t team;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, fixed ? 1 : 2, 2, NULL, 0, &team);
    if (me == 0) RACY(shmem_p(x, 1, 1)), shmem_quiet();
    if (team != SHMEM_TEAM_INVALID) shmem_team_sync(team);
    if (me == 1) RACY(use(x[0]));
    shmem_barrier_all(), shmem_team_destroy(team);
}

static void active_set_that_lacks_the_reader(void) {
    static long sync[SHMEM_BARRIER_SYNC_SIZE];
    if (me == 0) RACY(shmem_p(x, 1, 1));
    if (me != (fixed ? 2 : 1)) shmem_barrier(0, !fixed, 2, sync);
    if (me == 1) RACY(use(x[0]));
}

void order_cases(void) {
    RUN(one_pe_races_with_itself, "is not complete: call shmem_quiet between them");
    RUN(quiet_synchronises_with_nobody, "Nothing orders them");
    RUN(sync_completes_no_put, "PE 0's shmem_long_p is not complete: call shmem_quiet before the collective");
    RUN(sync_completes_a_store, "a store at ");
    RUN(quiet_toward_another_pe, "is not complete");
    RUN(two_puts_need_a_fence, "between them");
    RUN(fence_orders_no_nonblocking_get, "call shmem_quiet between them");
    RUN(flag_needs_a_fence, "call shmem_quiet before the flag");
    RUN(flag_that_is_put, "before the flag");
    RUN(fence_is_for_one_target, "call shmem_quiet before the flag");
    RUN(order_is_passed_on, "Nothing orders them");
    RUN(polling_by_loads, "`flag`");
    RUN(waiting_for_one_of_two, "PE 2: shmem_long_p");
    RUN(waiting_for_any, "before the flag");
    RUN(signal_vouches_for_its_own_data, "before the flag");
    RUN(signal_that_is_polled, "shmem_long_put_signal_nbi");
    RUN(waiting_for_too_few_signals, "bytes 8 to 15 of `x`");
    RUN(next_round_needs_an_answer, "of `x`");
    RUN(reply_frees_the_source, "of `y`, on PE 0");
    RUN(one_side_takes_no_lock, "Nothing orders them");
    RUN(two_locks, "Nothing orders them");
    RUN(lock_that_is_read, "Only the lock routines");
    RUN(barrier_covers_the_default_context, "call shmem_ctx_quiet on its context");
    RUN(fence_is_for_one_context, "call shmem_ctx_quiet on its context");
    RUN(unlock_covers_the_default_context, "before it unlocks");
    RUN(team_that_lacks_the_reader, "Nothing orders them");
    RUN(active_set_that_lacks_the_reader, "Nothing orders them");
}
