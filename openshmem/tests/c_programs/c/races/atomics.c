/* Which atomics may overlap, and the flags and locks that programs build from them. */
#include "cases.h"

static void two_types_of_one_size(void) {
    if (me == 0) RACY(shmem_long_atomic_set(x, 1, 1));
    if (me == 2 && fixed) shmem_long_atomic_set(x, 1, 1);
    if (me == 2 && !fixed) RACY(shmem_double_atomic_set((double *)x, 1, 1));
}

static void two_sizes(void) {
    if (me == 0) RACY(shmem_long_atomic_add(x, 1, 1));
    if (me == 2) RACY(shmem_int_atomic_add((int *)x + 1 + fixed, 1, 1));
}

static void two_domains(void) {
    shmem_ctx_t context;
    shmem_team_t team = fixed ? SHMEM_TEAM_WORLD : SHMEM_TEAM_SHARED;
    shmem_team_create_ctx(team, 0, &context);
    if (me == 0) RACY(shmem_atomic_add(x, 1, 1));
    if (me == 1) RACY(shmem_atomic_add(context, x, 1, shmem_team_my_pe(team)));
    shmem_ctx_destroy(context);
}

static void wait_of_another_size(void) {
    if (me == 0) RACY(shmem_atomic_set(&flag, 1, 1));
    if (me == 1 && fixed) shmem_test(&flag, SHMEM_CMP_EQ, 1);
    if (me == 1 && !fixed) RACY(shmem_int_test((int *)&flag, SHMEM_CMP_EQ, 1));
}

static void two_signal_operators(void) {
    if (me != 1) RACY(shmem_put_signal(&x[me], y, 1, &signal_word, 1, me && !fixed ? SHMEM_SIGNAL_SET : SHMEM_SIGNAL_ADD, 1));
}

static void atomic_on_a_signal(void) {
    if (me == 0) RACY(shmem_signal_add(&signal_word, 1, 1));
    if (me == 2 && fixed) shmem_signal_add(&signal_word, 1, 1);
    if (me == 2 && !fixed) RACY(shmem_atomic_add(&signal_word, 1, 1));
}

static void spin_lock(void) {
    while (shmem_atomic_compare_swap(&flag, 0, 1, 0)) {}
    RACY(shmem_p(x, 1, 1));
    if (fixed) shmem_quiet();
    shmem_atomic_set(&flag, 0, 0), shmem_quiet();
}

static void last_to_arrive_reads(void) {
    RACY(shmem_p(&x[me], 1, 0));
    if (fixed) shmem_fence();
    long own[3];
    if (shmem_atomic_fetch_inc(&flag, 0) == 2) RACY(shmem_get(own, x, 3, 0));
}

void atomic_cases(void) {
    RUN(two_types_of_one_size, "must have one type");
    RUN(two_sizes, "must have one type");
    RUN(two_domains, "different domains");
    RUN(wait_of_another_size, "must have one type");
    RUN(two_signal_operators, "its own operator");
    RUN(atomic_on_a_signal, "its own operator");
    RUN(spin_lock, "call shmem_quiet before the flag");
    RUN(last_to_arrive_reads, "is not complete");
}
