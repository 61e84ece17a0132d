/* Reductions and scans, against a loop over the PEs. */
#include "suite.h"

static long sync[_SHMEM_REDUCE_SYNC_SIZE];

/* Small, of both signs, and with an imaginary part for the types that have one. No result depends on the order. */
#define VALUE(type, pe, i) ((type)((type)(((pe) * 5 + (i) * 3) % 7 - 2) + (type)(((pe) + (i)) % 2 * I)))
#define OP_and(a, b) a & b
#define OP_or(a, b) a | b
#define OP_xor(a, b) a ^ b
#define OP_min(a, b) a < b ? a : b
#define OP_max(a, b) a > b ? a : b
#define OP_sum(a, b) a + b
#define OP_prod(a, b) a * b

/* Checks that `call` combines the first `count` PEs' values, both apart and in place. */
#define COMBINES(type, op, count, call) FOR(in_place, 2) { \
    type *dest = AT(type, 0), *source = in_place ? dest : AT(type, ARENA / 2); \
    FOR(i, n) source[i] = VALUE(type, me, i); \
    dest[n] = 77; \
    call; \
    FOR(i, n) { \
        type expected = count ? VALUE(type, 0, i) : 0; \
        for (int pe = 1; pe < count; pe++) expected = OP_##op(expected, VALUE(type, pe, i)); \
        CHECK(dest[i] == expected); \
    } \
    CHECK(dest[n] == 77); \
}
#define ON_TEAM(name, type, op, routine, count) COMBINES(type, op, count, CHECK(0 == \
    (in_place ? shmem_##routine(SHMEM_TEAM_WORLD, dest, source, n) : shmem_##name##_##routine(SHMEM_TEAM_WORLD, dest, source, n))))
#define REDUCE(name, type, op) ON_TEAM(name, type, op, op##_reduce, pes)
#define TO_ALL(name, type, op) \
    COMBINES(type, op, pes, shmem_##name##_##op##_to_all(dest, source, n, 0, 0, pes, AT(type, ARENA / 4), sync))

#define COMPLEX_TYPES(X) X(complexf, float _Complex) X(complexd, double _Complex)
#define SET_INTEGERS(X) OLD_AMO_TYPES(X) X(short, short)
#define SET_REALS(X) SET_INTEGERS(X) FLOAT_TYPES(X) X(longdouble, long double)

#define BITS(name, type) REDUCE(name, type, and) REDUCE(name, type, or) REDUCE(name, type, xor)
#define ORDER(name, type) REDUCE(name, type, min) REDUCE(name, type, max)
#define SUMS(name, type) REDUCE(name, type, sum) REDUCE(name, type, prod) \
    ON_TEAM(name, type, sum, sum_inscan, me + 1) ON_TEAM(name, type, sum, sum_exscan, me)
#define SET_BITS(name, type) TO_ALL(name, type, and) TO_ALL(name, type, or) TO_ALL(name, type, xor)
#define SET_ORDER(name, type) TO_ALL(name, type, min) TO_ALL(name, type, max)
#define SET_SUMS(name, type) TO_ALL(name, type, sum) TO_ALL(name, type, prod)

static void every_type(int n) {
    BITWISE_AMO_TYPES(BITS) NARROW_BIT_TYPES(BITS) BITS(size, size_t)
    RMA_TYPES(ORDER) RMA_TYPES(SUMS) COMPLEX_TYPES(SUMS)
    SET_INTEGERS(SET_BITS) SET_REALS(SET_ORDER) SET_REALS(SET_SUMS) COMPLEX_TYPES(SET_SUMS)
}

static void each_way_of_combining(int n) {
    BITS(uint, unsigned) ORDER(int, int) ORDER(double, double) SUMS(int, int) SUMS(long, long) SUMS(short, short)
    FLOAT_TYPES(SUMS) COMPLEX_TYPES(SUMS) SUMS(longdouble, long double)
}

static void long_double_keeps_its_precision(void) {
    long double *at = AT(long double, 0), tiny = 1.0L / (1LL << 60);
    at[0] = me ? tiny : 1;
    shmem_sum_reduce(SHMEM_TEAM_WORLD, at, at, 1);
    CHECK(at[0] == 1 + (pes - 1) * tiny);
}

/* A float complex may lie between two longs. */
static void complex_products_need_only_their_own_alignment(void) {
    float _Complex *at = AT(float _Complex, 4), expected = 1;
    FOR(i, 20000) at[i] = I;
    shmem_prod_reduce(SHMEM_TEAM_WORLD, at, at, 20000);
    FOR(pe, pes) expected *= I;
    FOR(i, 20000) CHECK(at[i] == expected);
}

static void subsets_reduce_side_by_side(void) {
    int *at = AT(int, 0), size = (pes + 1 - me % 2) / 2;
    at[0] = me;
    shmem_int_sum_to_all(at + 1, at, 1, me % 2, 1, size, at + 2, sync);
    CHECK(at[1] == size * (size - 1 + me % 2));
    shmem_int_max_to_all(at + 1, at, 1, me, 7, 1, at + 2, sync);
    CHECK(at[1] == me);
}

void reductions(void) {
    fresh(0);
    every_type(7);
    each_way_of_combining(0), each_way_of_combining(1), each_way_of_combining(17001);
    long_double_keeps_its_precision();
    complex_products_need_only_their_own_alignment();
    subsets_reduce_side_by_side();
    CHECK(shmem_int_sum_reduce(SHMEM_TEAM_WORLD, NULL, NULL, 0) == 0);
}
