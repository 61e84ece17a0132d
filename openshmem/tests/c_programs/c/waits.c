/* Waits and tests. */
#include "suite.h"

enum { EQ = SHMEM_CMP_EQ, NE = SHMEM_CMP_NE, GT = SHMEM_CMP_GT, GE = SHMEM_CMP_GE, LT = SHMEM_CMP_LT, LE = _SHMEM_CMP_LE };
static const int none[4] = {1, 2, -1, 1}, not_second[4] = {0, 1, 0, 0};

/* The words hold 5, 6, 7 and -1, which is the least or the greatest as the type has it. */
#define ON_LOCAL_WORDS(name, type, CALL) { \
    const type values[4] = {5, 0, 7, 0}; \
    size_t found[4]; \
    FOR(i, 4) FOR(j, 4) { \
        type a = at[i], b = at[j]; \
        CHECK(CALL(name, test, at + i, EQ, b) == (a == b) && CALL(name, test, at + i, NE, b) == (a != b)); \
        CHECK(CALL(name, test, at + i, GT, b) == (a > b) && CALL(name, test, at + i, GE, b) == (a >= b)); \
        CHECK(CALL(name, test, at + i, LT, b) == (a < b) && CALL(name, test, at + i, LE, b) == (a <= b)); \
    } \
    CHECK(CALL(name, test_all, at, 4, NULL, NE, 6) == 0 && CALL(name, test_all, at, 4, not_second, NE, 6) == 1); \
    CHECK(CALL(name, test_all_vector, at, 3, NULL, EQ, values) == 0 && CALL(name, test_all_vector, at, 3, not_second, EQ, values) == 1); \
    CHECK(CALL(name, test_any, at, 4, NULL, EQ, 6) == 1 && CALL(name, test_any, at, 4, not_second, EQ, 6) == SIZE_MAX); \
    CHECK(CALL(name, test_any_vector, at, 4, not_second, NE, values) == 3); \
    CHECK(CALL(name, test_some, at, 3, found, NULL, GT, 5) == 2 && found[0] == 1 && found[1] == 2); \
    CHECK(CALL(name, test_some, at, 3, found, NULL, GT, 7) == 0); \
    CHECK(CALL(name, test_some_vector, at, 4, found, NULL, EQ, values) == 2 && found[0] == 0 && found[1] == 2); \
    CALL(name, wait_until_all_vector, at, 3, not_second, EQ, values); \
    CHECK(CALL(name, wait_until_any_vector, at, 4, not_second, NE, values) == 3); \
    CHECK(CALL(name, wait_until_some_vector, at, 4, found, NULL, NE, values) == 2 && found[0] == 1 && found[1] == 3); \
    /* A set is empty if it has no words, or all are left out. */ \
    FOR(masked, 2) { \
        type *words = masked ? at : NULL; \
        const int *status = masked ? none : NULL, n = 4 * masked; \
        CALL(name, wait_until_all, words, n, status, EQ, 99); \
        CHECK(CALL(name, wait_until_any, words, n, status, EQ, 99) == SIZE_MAX); \
        CHECK(CALL(name, wait_until_some, words, n, found, status, EQ, 99) == 0); \
        CHECK(CALL(name, test_all, words, n, status, EQ, 99) == 1); \
        CHECK(CALL(name, test_any, words, n, status, NE, 99) == SIZE_MAX); \
        CHECK(CALL(name, test_some, words, n, found, status, NE, 99) == 0); \
    } \
}

/* The words arrive one at a time, each only after the PE has seen the one before. */
#define DEFINE(name, type) static void wait_for_##name(void) { \
    type *at = AT(type, 0); \
    size_t found[4]; \
    fresh(64); \
    shmem_p(at, 5, right), shmem_##name##_wait_until(at, EQ, 5); \
    shmem_p(at + 1, 6, right), CHECK(shmem_##name##_wait_until_any(at, 4, NULL, EQ, 6) == 1); \
    shmem_p(at + 2, 7, right), CHECK(shmem_##name##_wait_until_some(at, 4, found, NULL, EQ, 7) == 1 && found[0] == 2); \
    shmem_p(at + 3, (type)-1, right), shmem_##name##_wait_until_all(at, 4, NULL, NE, 0); \
    shmem_wait_until(at + 3, EQ, (type)-1); \
    ON_LOCAL_WORDS(name, type, TYPED) ON_LOCAL_WORDS(name, type, GENERIC) \
}
#define WAIT_TYPES(X) AMO_TYPES(X) X(short, short) X(ushort, unsigned short)
WAIT_TYPES(DEFINE)

static void any_finds_every_word_in_the_end(void) {
    int *at = AT(int, 0), seen = 0;
    fresh(64);
    FOR(n, 400) seen |= 1 << shmem_wait_until_any(at, 4, NULL, EQ, 0) | 16 << shmem_test_any(at, 4, NULL, EQ, 0);
    CHECK(seen == 0xff);
}

void waits(void) {
#define RUN(name, type) wait_for_##name();
    WAIT_TYPES(RUN)
    any_finds_every_word_in_the_end();
#define OLD(name, type) fresh(8), shmem_p(AT(type, 0), 3, right), shmem_##name##_wait(AT(type, 0), 0), CHECK(*AT(type, 0) == 3);
    OLD_AMO_TYPES(OLD) OLD(short, short)
    long *at = AT(long, 0);
    fresh(24);
    shmem_p(at, 1, right), shmem_wait(at, 0), CHECK(*at == 1);
    shmem_p(at + 1, 2, right), (shmem_wait_until)(at + 1, GE, 2), CHECK(at[1] == 2);
    shmem_atomic_set(at + 2, 3, right);
    while (!shmem_test(at + 2, EQ, 3)) {}
}
