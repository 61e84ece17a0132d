/* Barriers, and the collectives that move data. */
#include "suite.h"

static long sync[SHMEM_SYNC_SIZE];
#define VALUE(pe, i) (((pe) * 31 + (i)) % 101 + 1)

/* The routines, as macros on `dest`, `source` and a length, run among `size` members of which this one is `rank`. */
#define MOVES(type, n, rank, size, FILLS_ROOT) { \
    type *dest = AT(type, 0), *source = AT(type, ARENA / 2); \
    int root = size - 1, all = n * size; \
    FOR(i, 3 * (all + size)) source[i] = VALUE(rank, i), dest[i] = 0; \
    SYNC(), BROADCAST(n, root); \
    FOR(i, n + 1) CHECK(dest[i] == (type)(i < n && (rank != root || FILLS_ROOT) ? VALUE(root, i) : 0)); \
    SYNC(), FCOLLECT(n); \
    FOR(pe, size) FOR(i, n) CHECK(dest[pe * n + i] == (type)VALUE(pe, i)); \
    SYNC(), ALLTOALL(n); \
    FOR(pe, size) FOR(i, n) CHECK(dest[pe * n + i] == (type)VALUE(pe, rank * n + i)); \
    CHECK(dest[all] == 0); \
    FOR(i, all) dest[i] = 0; \
    SYNC(), ALLTOALLS(2, 3, n); \
    FOR(pe, size) FOR(i, n) CHECK(dest[2 * (pe * n + i)] == (type)VALUE(pe, 3 * (rank * n + i)) && dest[2 * (pe * n + i) + 1] == 0); \
    SYNC(), COLLECT(rank == 1 ? 0 : n + rank); \
    FOR(pe, size) FOR(i, pe == 1 ? 0 : n + pe) CHECK(*dest++ == (type)VALUE(pe, i)); \
    SYNC(); \
}

#define SYNC() CHECK(shmem_sync(team) == 0)
#define BROADCAST(...) CHECK(CALL(broadcast, team, dest, source, __VA_ARGS__) == 0)
#define FCOLLECT(...) CHECK(CALL(fcollect, team, dest, source, __VA_ARGS__) == 0)
#define COLLECT(...) CHECK(CALL(collect, team, dest, source, __VA_ARGS__) == 0)
#define ALLTOALL(...) CHECK(CALL(alltoall, team, dest, source, __VA_ARGS__) == 0)
#define ALLTOALLS(...) CHECK(CALL(alltoalls, team, dest, source, __VA_ARGS__) == 0)

#define CALL(routine, ...) shmem_##routine(__VA_ARGS__)
#define DEFINE(name, type) static void move_##name(shmem_team_t team, int n) { \
    int rank = shmem_team_my_pe(team), size = shmem_team_n_pes(team); \
    MOVES(type, n, rank, size, 1) \
    /* The generic form may have chosen another name for the type. */ \
    type *at = AT(type, 0); \
    at[0] = rank + 1; \
    SYNC(), shmem_##name##_fcollect(team, at + 1, at, 1), CHECK(at[size] == (type)size); \
    SYNC(), shmem_##name##_collect(team, at + 9, at, 1), CHECK(at[8 + size] == (type)size); \
    SYNC(), shmem_##name##_alltoall(team, at + 9, at + 1, 1), CHECK(at[8 + size] == at[0]); \
    SYNC(), shmem_##name##_alltoalls(team, at + 17, at + 1, 1, 1, 1), CHECK(at[16 + size] == at[0]); \
    SYNC(), shmem_##name##_broadcast(team, at + 1, at, 1, size - 1), CHECK(at[1] == (type)size); \
}
RMA_TYPES(DEFINE)

#undef CALL
#define CALL(routine, ...) shmem_##routine##mem(__VA_ARGS__)
static void move_bytes(shmem_team_t team, int n) {
    int rank = shmem_team_my_pe(team), size = shmem_team_n_pes(team);
    MOVES(char, n, rank, size, 1)
}

#undef SYNC
#undef CALL
#define SYNC() shmem_sync(start, log_stride, size, sync)
#define ON_SET(routine, team, ...) (routine(__VA_ARGS__, start, log_stride, size, sync), 0)
static void move_on_active_set(int start, int log_stride, int size, int n) {
    int rank = (me - start) >> log_stride;
    if (me < start || (me - start) % (1 << log_stride) || rank >= size) return;
#define CALL(routine, ...) ON_SET(shmem_##routine##32, __VA_ARGS__)
    MOVES(int32_t, n, rank, size, 0)
#undef CALL
#define CALL(routine, ...) ON_SET(shmem_##routine##64, __VA_ARGS__)
    MOVES(int64_t, n, rank, size, 0)

    /* A barrier completes puts. */
    shmem_p(AT(int, ARENA - 4), n + 1, start + ((rank + 1) % size << log_stride));
    shmem_barrier(start, log_stride, size, sync);
    CHECK(*AT(int, ARENA - 4) == n + 1);
    FOR(i, SHMEM_SYNC_SIZE) CHECK(sync[i] == _SHMEM_SYNC_VALUE);
}

/* Programs do these, although the specification does not allow all of them. */
static void buffers_may_overlap_or_differ_between_pes(int n) {
    int *at = AT(int, 0);
    fresh(0);
    FOR(i, n) at[me * n + i] = VALUE(me, i);
    shmem_fcollect(SHMEM_TEAM_WORLD, at, at + me * n, n);
    FOR(pe, pes) FOR(i, n) CHECK(at[pe * n + i] == VALUE(pe, i));
    FOR(i, n * pes) at[i] = VALUE(me, i);
    shmem_alltoall(SHMEM_TEAM_WORLD, at, at, n);
    FOR(pe, pes) FOR(i, n) CHECK(at[pe * n + i] == VALUE(pe, me * n + i));
    shmem_broadcast(SHMEM_TEAM_WORLD, at, at, n, pes - 1);
    FOR(i, n) CHECK(at[i] == VALUE(0, (pes - 1) * n + i));
    FOR(unequal, 2) FOR(in_place, 2) {
        int *source = in_place ? at : AT(int, ARENA / 2) + me, *next = at;
        FOR(i, n + unequal * me) source[i] = VALUE(me, i + in_place);
        shmem_collect(SHMEM_TEAM_WORLD, at, source, n + unequal * me);
        FOR(pe, pes) FOR(i, n + unequal * pe) CHECK(*next++ == VALUE(pe, i + in_place));
    }
}

static void no_elements_need_no_buffers(void) {
    shmem_broadcast64(NULL, NULL, 0, 0, 0, 0, pes, sync), shmem_collect32(NULL, NULL, 0, 0, 0, pes, sync);
    CHECK(!shmem_int_broadcast(SHMEM_TEAM_WORLD, NULL, NULL, 0, 0) && !shmem_int_fcollect(SHMEM_TEAM_WORLD, NULL, NULL, 0));
    CHECK(!shmem_int_alltoall(SHMEM_TEAM_WORLD, NULL, NULL, 0) && !shmem_int_alltoalls(SHMEM_TEAM_WORLD, NULL, NULL, 1, 1, 0));
}

static void a_barrier_matches_a_quiet_and_a_sync(void) {
    FOR(round, 3) {
        shmem_p(AT(int, 4 * round), round + 1, right);
        if ((me + round) % 3 == 0) shmem_barrier_all();
        if ((me + round) % 3 == 1) shmem_quiet(), shmem_sync_all();
        if ((me + round) % 3 == 2) shmem_quiet(), shmem_team_sync(SHMEM_TEAM_WORLD);
        CHECK(*AT(int, 4 * round) == round + 1);
    }
}

void collectives(void) {
    shmem_team_t reversed;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, NULL, 0, &reversed) == 0);
    fresh(12);
    a_barrier_matches_a_quiet_and_a_sync();
#define RUN(name, type) move_##name(SHMEM_TEAM_WORLD, 3);
    RMA_TYPES(RUN)
    const int lengths[] = {0, 1, 300, 17001};
    FOR(i, 4) {
        int n = lengths[i];
        move_bytes(SHMEM_TEAM_WORLD, n), move_long(reversed, n), move_int(SHMEM_TEAM_SHARED, n);
        shmem_sync_all(), move_on_active_set(0, 0, pes, n);
        shmem_sync_all(), move_on_active_set(me % 2, 1, (pes + 1 - me % 2) / 2, n);
        shmem_sync_all(), move_on_active_set(1, 0, pes - 1, n);
        buffers_may_overlap_or_differ_between_pes(n);
    }
    no_elements_need_no_buffers();
    shmem_team_destroy(reversed);
}
