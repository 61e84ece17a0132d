/* Puts, gets and signals. Each PE writes to its right neighbour, and reads back. */
#include "suite.h"

#define VALUE(pe, i) (20 * (pe) + (i) + 1)

#define START(name, type, CALL, form) { \
    type *at = AT(type, 4096 * form); \
    CALL(name, p, at, mine[0], right); \
    CALL(name, put, at + 1, mine + 1, 2, right); \
    CALL(name, put_nbi, at + 3, mine + 3, 2, right); \
    CALL(name, put_signal, at + 5, mine + 5, 2, signal, 1, SHMEM_SIGNAL_ADD, right); \
    CALL(name, put_signal_nbi, at + 7, mine + 7, 1, signal, 1, SHMEM_SIGNAL_ADD, right); \
    CALL(name, iput, at + 10, mine, 3, 2, 3, right); \
    CALL(name, ibput, at + 20, mine, 4, 3, 2, 2, right); \
}
#define FINISH(name, type, CALL, form) { \
    const type *at = AT(type, 4096 * form); \
    type got[16] = {0}; \
    const int expected[] = {0, 1, 2, 3, 4, 5, 6, 7, -1, -1, 0, -1, -1, 2, -1, -1, 4, -1, -1, -1, 0, 1, -1, -1, 3, 4, -1}; \
    FOR(i, 27) CHECK(at[i] == (type)(expected[i] < 0 ? 0 : VALUE(left, expected[i]))); \
    got[0] = CALL(name, g, at, right); \
    CALL(name, get, got + 1, at + 1, 2, right); \
    CALL(name, get_nbi, got + 3, at + 3, 2, right); \
    CALL(name, iget, got + 5, at + 10, 2, 3, 2, right); \
    CALL(name, ibget, got + 9, at + 20, 3, 4, 2, 2, right); \
    shmem_ctx_quiet(ctx), shmem_quiet(); \
    const int wanted[] = {0, 1, 2, 3, 4, 0, -1, 2, -1, 0, 1, -1, 3, 4, -1}; \
    FOR(i, 15) CHECK(got[i] == (type)(wanted[i] < 0 ? 0 : VALUE(me, wanted[i]))); \
}
#define FORMS(STEP, name, type) STEP(name, type, TYPED, 0) STEP(name, type, TYPED_ON_CONTEXT, 1) \
    STEP(name, type, GENERIC, 2) STEP(name, type, GENERIC_ON_CONTEXT, 3)
#define DEFINE(name, type) static void transfer_##name(void) { \
    type mine[8]; \
    uint64_t *signal = AT(uint64_t, 4 * 4096); \
    FOR(i, 8) mine[i] = VALUE(me, i); \
    fresh(5 * 4096); \
    FORMS(START, name, type) \
    shmem_ctx_quiet(ctx), shmem_barrier_all(); \
    CHECK(shmem_signal_fetch(signal) == 8); \
    FORMS(FINISH, name, type) \
}
RMA_TYPES(DEFINE)

/* `n` elements are `n * size` bytes, and not one more. */
#define SIZED(bits, size) { \
    unsigned char mine[64], got[64] = {0}, *at = AT(unsigned char, 0); \
    FOR(i, 64) mine[i] = me + i + 1; \
    fresh(1024); \
    shmem_put##bits(at, mine, 1, right); \
    shmem_ctx_put##bits##_nbi(ctx, at + size, mine + size, 1, right); \
    shmem_put##bits##_signal(at + 2 * size, mine + 2 * size, 1, AT(uint64_t, 512), 1, SHMEM_SIGNAL_SET, right); \
    shmem_ctx_quiet(ctx), shmem_barrier_all(); \
    FOR(i, 4 * size) CHECK(at[i] == (i < 3 * size ? left + i + 1 : 0)); \
    shmem_ctx_get##bits(ctx, got, at, 1, right); \
    shmem_get##bits##_nbi(got + size, at + size, 1, right); \
    shmem_quiet(); \
    FOR(i, 4 * size) CHECK(got[i] == (i < 2 * size ? mine[i] : 0)); \
}
#define SIZED_AND_STRIDED(bits) SIZED(bits, bits / 8) { \
    enum { size = bits / 8 }; \
    unsigned char mine[64], got[64] = {0}, *at = AT(unsigned char, 256); \
    FOR(i, 64) mine[i] = me + i + 1; \
    shmem_iput##bits(at, mine, 3, 1, 2, right); \
    shmem_ibput##bits(at + size, mine + 2 * size, 2, 2, 2, 1, right); \
    shmem_quiet(); \
    shmem_iget##bits(got, at, 1, 3, 2, right); \
    shmem_ibget##bits(got + 2 * size, at + size, 2, 2, 2, 1, right); \
    CHECK(!memcmp(got, mine, 4 * size)); \
}

static void strides_may_be_negative_or_zero(void) {
    long mine[4] = {1, 2, 3, 4}, got[4], *at = AT(long, 0);
    fresh(256);
    shmem_long_iput(at + 6, mine, -2, 1, 4, right);
    shmem_long_iput(at + 8, mine + 3, 1, -1, 4, right);
    shmem_long_iput(at + 12, mine + 1, 1, 0, 2, right);
    shmem_barrier_all();
    CHECK(!memcmp(at, (long[]){4, 0, 3, 0, 2, 0, 1, 0, 4, 3, 2, 1, 2, 2, 0}, 15 * sizeof *at));
    shmem_long_iget(got, at + 6, 1, -2, 4, right);
    CHECK(!memcmp(got, mine, sizeof got));
    shmem_long_iget(got + 3, at + 11, -1, -1, 4, right);
    CHECK(!memcmp(got, at + 8, sizeof got));
}

static void no_elements_need_no_buffers(void) {
    uint64_t *signal = AT(uint64_t, 0);
    fresh(8);
    shmem_putmem(NULL, NULL, 0, right), shmem_getmem_nbi(NULL, NULL, 0, right);
    shmem_int_iput(NULL, NULL, 1, 1, 0, right), shmem_int_ibget(NULL, NULL, 1, 1, 0, 5, right);
    shmem_pe_quiet(NULL, 0), shmem_ctx_quiet(SHMEM_CTX_INVALID), shmem_ctx_fence(SHMEM_CTX_INVALID);
    shmem_putmem_signal(NULL, NULL, 0, signal, 9, SHMEM_SIGNAL_SET, right);
    CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_NE, 0) == 9);
}

/* Whoever sees the flag sees the data, however the two were ordered. */
static void long_data_arrives_before_its_flag(void) {
    enum { WORDS = 100003 };
    uint64_t *flag = AT(uint64_t, 0);
    long *at = AT(long, 64), *mine = malloc(WORDS * sizeof *mine);
    fresh(64);
    for (uint64_t round = 1; round <= 5; round++) {
        FOR(i, WORDS) mine[i] = i * round + me;
        if (round == 1) shmem_put_signal(at, mine, WORDS, flag, 1, SHMEM_SIGNAL_SET, right);
        if (round == 2) shmem_put(at, mine, WORDS, right), shmem_fence(), shmem_signal_add(flag, 1, right);
        if (round == 3) shmem_put_nbi(at, mine, WORDS, right), shmem_pe_quiet(&right, 1), shmem_signal_set(ctx, flag, 3, right);
        if (round == 4) shmem_put(ctx, at, mine, WORDS, right), shmem_ctx_fence(ctx), shmem_signal_add(ctx, flag, 1, right);
        if (round == 5) shmem_put_nbi(ctx, at, mine, WORDS, right), shmem_ctx_pe_quiet(ctx, &right, 1), shmem_signal_set(flag, 5, right);
        CHECK(shmem_signal_wait_until(flag, SHMEM_CMP_GE, round) == round);
        FOR(i, WORDS) CHECK(at[i] == (long)(i * round + left));
        memset(mine, 0, WORDS * sizeof *mine);
        shmem_quiet(), shmem_ctx_quiet(ctx);
        shmem_get_nbi(mine, at, WORDS, right);
        shmem_barrier_all();
        FOR(i, WORDS) CHECK(mine[i] == (long)(i * round + me));
    }
    free(mine);
}

void transfers(void) {
#define RUN(name, type) transfer_##name();
    RMA_TYPES(RUN)
    SIZED(mem, 1) SIZED_AND_STRIDED(8) SIZED_AND_STRIDED(16) SIZED_AND_STRIDED(32) SIZED_AND_STRIDED(64) SIZED_AND_STRIDED(128)
    strides_may_be_negative_or_zero();
    no_elements_need_no_buffers();
    long_data_arrives_before_its_flag();
}
