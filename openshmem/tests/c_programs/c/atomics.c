/* Atomics and locks. A PE works on the middle one of three words of its right neighbour, so a wrong width shows. */
#include "suite.h"

/* -7.5, or an integer with its high bits set. */
#define ODD(type) ((type)-15 / 2)
#define SETTLE shmem_ctx_quiet(ctx), shmem_quiet()
#define HOLDS(value) SETTLE, CHECK(shmem_atomic_fetch(at, right) == (value))
#define FETCHED(value) SETTLE, CHECK(old == (value))

#define EXTENDED(name, type, CALL) \
    CALL(name, atomic_set, at, ODD(type), right), SETTLE; \
    CHECK(CALL(name, atomic_fetch, at, right) == ODD(type)); \
    CHECK(CALL(name, atomic_swap, at, 3, right) == ODD(type)); \
    CALL(name, atomic_swap_nbi, &old, at, 4, right), FETCHED(3); \
    CALL(name, atomic_fetch_nbi, &old, at, right), FETCHED(4);

#define STANDARD(name, type, CALL) \
    shmem_atomic_set(at, (type)-3, right), SETTLE; \
    CALL(name, atomic_inc, at, right), SETTLE; \
    CHECK(CALL(name, atomic_fetch_inc, at, right) == (type)-2); \
    CALL(name, atomic_fetch_inc_nbi, &old, at, right), FETCHED((type)-1); \
    CALL(name, atomic_add, at, 10, right), SETTLE; \
    CHECK(CALL(name, atomic_fetch_add, at, (type)-4, right) == 10); \
    CALL(name, atomic_fetch_add_nbi, &old, at, 2, right), FETCHED(6); \
    CHECK(CALL(name, atomic_compare_swap, at, 7, 1, right) == 8); \
    CHECK(CALL(name, atomic_compare_swap, at, 8, (type)-9, right) == 8); \
    CALL(name, atomic_compare_swap_nbi, &old, at, (type)-9, 5, right), FETCHED((type)-9), HOLDS(5);

#define BITWISE(name, type, CALL) \
    shmem_atomic_set(at, 0xf0, right), SETTLE; \
    CALL(name, atomic_or, at, 0x11, right), SETTLE; \
    CHECK(CALL(name, atomic_fetch_or, at, 0x12, right) == 0xf1); \
    CALL(name, atomic_fetch_or_nbi, &old, at, 0x14, right), FETCHED(0xf3); \
    CALL(name, atomic_and, at, 0x17f, right), SETTLE; \
    CHECK(CALL(name, atomic_fetch_and, at, 0x13f, right) == 0x77); \
    CALL(name, atomic_fetch_and_nbi, &old, at, 0x11f, right), FETCHED(0x37); \
    CALL(name, atomic_xor, at, 0x09, right), SETTLE; \
    CHECK(CALL(name, atomic_fetch_xor, at, 0x22, right) == 0x1e); \
    CALL(name, atomic_fetch_xor_nbi, &old, at, (type)-1, right), FETCHED(0x3c), HOLDS((type)~0x3c);

#define OLD_EXTENDED(name, type, CALL) \
    CALL(name, set, at, ODD(type), right), SETTLE; \
    CHECK(CALL(name, swap, at, 3, right) == ODD(type) && CALL(name, fetch, at, right) == 3);

#define OLD(name, type, CALL) \
    shmem_atomic_set(at, -3, right), SETTLE; \
    CALL(name, inc, at, right), CALL(name, add, at, 10, right), SETTLE; \
    CHECK(CALL(name, finc, at, right) == 8 && CALL(name, fadd, at, -4, right) == 9); \
    CHECK(CALL(name, cswap, at, 4, 1, right) == 5 && CALL(name, cswap, at, 5, 2, right) == 5), HOLDS(2);

#define ON_A_WORD(type, steps) { \
    type *at = AT(type, sizeof(type)), old = 0; \
    fresh(64); \
    steps \
    shmem_barrier_all(); \
    CHECK(at[-1] == 0 && at[1] == 0), (void)old; \
}
#define TWO_FORMS(STEPS, name, type) ON_A_WORD(type, STEPS(name, type, TYPED) STEPS(name, type, GENERIC))
#define FOUR_FORMS(STEPS, name, type) TWO_FORMS(STEPS, name, type) \
    ON_A_WORD(type, STEPS(name, type, TYPED_ON_CONTEXT) STEPS(name, type, GENERIC_ON_CONTEXT))

static void each_ticket_goes_to_one_pe(void) {
    enum { TICKETS = 200 };
    int *counter = AT(int, 0), *drawn = AT(int, 64);
    fresh(64 + 4 * TICKETS * pes);
    FOR(n, TICKETS) shmem_atomic_inc(drawn + shmem_atomic_fetch_inc(counter, 0), pes - 1);
    shmem_barrier_all();
    if (me == pes - 1) FOR(n, TICKETS * pes) CHECK(drawn[n] == 1);
}

static void locks_exclude_and_complete_puts(void) {
    long *locks = AT(long, 0), *totals = AT(long, 64);
    fresh(128);
    FOR(n, 60) {
        long *lock = locks + n % 3, *total = totals + n % 3;
        if (n % 2) shmem_set_lock(lock);
        else while (shmem_test_lock(lock)) {}
        shmem_p(total, shmem_g(total, 0) + 1, 0);
        shmem_clear_lock(lock);
    }
    shmem_barrier_all();
    FOR(n, 3) CHECK(shmem_g(totals + n, 0) == 20 * pes && locks[n] == 0);
    shmem_barrier_all();
    if (me == 0) CHECK(shmem_test_lock(locks) == 0);
    shmem_barrier_all();
    CHECK(shmem_test_lock(locks) == 1);
    shmem_barrier_all();
    if (me == 0) shmem_clear_lock(locks);
}

void atomics(void) {
#define RUN(name, type) FOUR_FORMS(EXTENDED, name, type)
    AMO_TYPES(RUN) FLOAT_TYPES(RUN)
#undef RUN
#define RUN(name, type) FOUR_FORMS(STANDARD, name, type)
    AMO_TYPES(RUN)
#undef RUN
#define RUN(name, type) FOUR_FORMS(BITWISE, name, type)
    BITWISE_AMO_TYPES(RUN)
#undef RUN
#define RUN(name, type) TWO_FORMS(OLD_EXTENDED, name, type)
    OLD_AMO_TYPES(RUN) FLOAT_TYPES(RUN)
#undef RUN
#define RUN(name, type) TWO_FORMS(OLD, name, type)
    OLD_AMO_TYPES(RUN)
#undef RUN
#define RUN(name, type) ON_A_WORD(type, OLD_EXTENDED(name, type, GENERIC)) ON_A_WORD(type, OLD(name, type, GENERIC))
    BITWISE_AMO_TYPES(RUN)
    ON_A_WORD(long, CHECK((shmem_swap)(at, 5, right) == 0); HOLDS(5);)
    each_ticket_goes_to_one_pe();
    locks_exclude_and_complete_puts();
}
