/* Teams and contexts. */
#include "suite.h"

#define WORLD SHMEM_TEAM_WORLD
#define INVALID SHMEM_TEAM_INVALID

/* The team has the world's PEs `start`, `start + stride` and so on, and its contexts number PEs as it does. */
static void has_members(shmem_team_t team, int start, int stride, int size) {
    int rank = shmem_team_my_pe(team), *at = AT(int, 0);
    CHECK(shmem_team_n_pes(team) == size && start + stride * rank == me);
    FOR(n, size) CHECK(shmem_team_translate_pe(team, n, WORLD) == start + stride * n);
    FOR(n, size) CHECK(shmem_team_translate_pe(WORLD, start + stride * n, team) == n);
    CHECK(shmem_team_translate_pe(team, size, WORLD) == -1 && shmem_team_translate_pe(team, -1, WORLD) == -1);
    CHECK(shmem_team_ptr(team, at, size - 1) == shmem_ptr(at, start + stride * (size - 1)) && !shmem_team_ptr(team, at, size));

    shmem_ctx_t own;
    shmem_team_t owner;
    CHECK(shmem_team_create_ctx(team, 0, &own) == 0 && shmem_ctx_get_team(own, &owner) == 0 && owner == team);
    shmem_p(own, at, me, (rank + 1) % size);
    shmem_ctx_destroy(own);
    shmem_team_sync(team);
    CHECK(*at == start + stride * ((rank + size - 1) % size));
    shmem_team_sync(team);
}

static void every_triplet_gives_its_team_or_fails(void) {
    for (int start = -1; start <= pes; start++) for (int stride = -2; stride <= 2; stride++) FOR(size, pes + 2) {
        int last = start + stride * (size - 1), is_member = 0;
        int is_valid = size > 0 && start >= 0 && start < pes && last >= 0 && last < pes && (stride || size == 1);
        FOR(n, size) is_member |= start + stride * n == me;
        shmem_team_t team = WORLD;
        CHECK((shmem_team_split_strided(WORLD, start, stride, size, NULL, 0, &team) == 0) == is_valid);
        CHECK((team != INVALID) == (is_valid && is_member));
        if (team != INVALID) has_members(team, start, stride, size);
        shmem_team_destroy(team);
    }
}

static void one_call_makes_several_teams_if_the_members_of_each_agree(void) {
    shmem_team_t alone, half;
    int size = (pes + 1 - me % 2) / 2;
    CHECK(shmem_team_split_strided(WORLD, me, 1, 1, NULL, 0, &alone) == 0);
    CHECK(shmem_team_split_strided(WORLD, me % 2, 2, size, NULL, 0, &half) == 0);
    has_members(alone, me, 1, 1), shmem_sync_all(), has_members(half, me % 2, 2, size);
    shmem_team_destroy(alone), shmem_team_destroy(half);
    CHECK(shmem_team_split_strided(WORLD, me + 1, 1, 1, NULL, 0, &alone) != 0 && alone == INVALID);
}

static void many_contexts_work_at_once_and_in_sessions(void) {
    shmem_ctx_t contexts[100];
    /* Between nodes each one opens an endpoint, which is slow. */
    int many = shmem_team_n_pes(SHMEM_TEAM_SHARED) == pes ? 100 : 5;
    shmem_ctx_session_config_t hints = {1};
    fresh(4);
    FOR(n, many) CHECK(shmem_ctx_create(0, contexts + n) == 0);
    FOR(n, many) shmem_ctx_session_start(contexts[n], SHMEM_CTX_SESSION_BATCH, &hints, SHMEM_CTX_SESSION_TOTAL_OPS);
    FOR(n, many) shmem_atomic_inc(contexts[n], AT(int, 0), right), shmem_ctx_session_stop(contexts[n]);
    shmem_wait_until(AT(int, 0), SHMEM_CMP_EQ, many);
    FOR(n, many) shmem_ctx_destroy(contexts[n]);
    shmem_ctx_session_start(SHMEM_CTX_INVALID, 0, NULL, 0), shmem_ctx_session_stop(SHMEM_CTX_INVALID);
}

static void a_grid_has_rows_and_columns(void) {
    shmem_team_t row, column, inner;
    shmem_team_config_t wish = {3}, config;
    for (int width = 1; width <= pes + 1; width++) {
        CHECK(shmem_team_split_2d(WORLD, width, &wish, SHMEM_TEAM_NUM_CONTEXTS, &row, &wish, 0, &column) == 0);
        int x = me % width, first = me - x;
        has_members(row, first, 1, pes - first < width ? pes - first : width);
        shmem_sync_all();
        has_members(column, x, width, (pes - x + width - 1) / width);
        shmem_sync_all();
        CHECK(shmem_team_get_config(row, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0 && config.num_contexts == 3);
        CHECK(shmem_team_get_config(column, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0 && config.num_contexts == 0);
        CHECK(shmem_team_get_config(row, 0, NULL) == 0);

        /* A team outlives its parent. */
        int size = shmem_team_n_pes(column);
        CHECK(shmem_team_split_strided(column, size - 1, -1, size, NULL, 0, &inner) == 0);
        shmem_team_destroy(row), shmem_team_destroy(column);
        has_members(inner, x + (size - 1) * width, -width, size);
        shmem_team_destroy(inner);
    }
    CHECK(shmem_team_split_2d(WORLD, 0, NULL, 0, &row, NULL, 0, &column) != 0 && row == INVALID && column == INVALID);
}

static void the_invalid_team_is_refused_without_harm(void) {
    shmem_team_t a = WORLD, b = WORLD;
    shmem_team_config_t config;
    shmem_ctx_t none = SHMEM_CTX_DEFAULT;
    CHECK(shmem_team_my_pe(INVALID) == -1 && shmem_team_n_pes(INVALID) == -1);
    CHECK(shmem_team_translate_pe(INVALID, 0, WORLD) == -1 && shmem_team_translate_pe(WORLD, 0, INVALID) == -1);
    CHECK(shmem_team_get_config(INVALID, 0, &config) != 0 && !shmem_team_ptr(INVALID, arena, 0));
    CHECK(shmem_team_split_strided(INVALID, 0, 1, 1, NULL, 0, &a) != 0 && a == INVALID);
    CHECK(shmem_team_split_2d(INVALID, 1, NULL, 0, &a, NULL, 0, &b) != 0 && b == INVALID);
    CHECK(shmem_team_create_ctx(INVALID, 0, &none) != 0 && none == SHMEM_CTX_INVALID);
    CHECK(shmem_team_sync(INVALID) != 0 && shmem_sum_reduce(INVALID, arena, arena, 1) != 0);
    CHECK(shmem_ctx_get_team(SHMEM_CTX_DEFAULT, &a) == 0 && a == WORLD);
    CHECK(shmem_ctx_get_team(SHMEM_CTX_INVALID, &a) != 0 && a == INVALID);
    shmem_ctx_destroy(SHMEM_CTX_INVALID);
}

static void the_shared_team_is_whom_pointers_reach(void) {
    int *at = AT(int, 0), local, size = 0;
    fresh(4 * pes);
    FOR(pe, pes) {
        int *there = shmem_ptr(at, pe);
        CHECK((there != NULL) == (shmem_team_translate_pe(WORLD, pe, SHMEM_TEAM_SHARED) >= 0));
        CHECK(shmem_addr_accessible(at, pe) && !shmem_addr_accessible(&local, pe) && !shmem_ptr(&local, pe));
        if (there) there[me] = 1, size++;
    }
    shmem_sync(SHMEM_TEAM_SHARED);
    FOR(pe, pes) CHECK(at[pe] == (shmem_ptr(at, pe) != NULL));
    CHECK(size == shmem_team_n_pes(SHMEM_TEAM_SHARED) && shmem_ptr(at, me) == at && !shmem_addr_accessible(at, pes));
}

static void destroying_a_team_completes_its_contexts(void) {
    shmem_team_t team;
    shmem_ctx_t contexts[3];
    fresh(4);
    CHECK(shmem_team_split_strided(WORLD, 0, 1, pes, NULL, 0, &team) == 0);
    FOR(n, 3) CHECK(shmem_team_create_ctx(team, n ? SHMEM_CTX_SERIALIZED | SHMEM_CTX_NOSTORE : 0, contexts + n) == 0);
    FOR(n, 3) shmem_atomic_inc(contexts[n], AT(int, 0), right);
    shmem_team_destroy(team);
    shmem_sync_all();
    CHECK(*AT(int, 0) == 3);
}

void teams(void) {
    fresh(0);
    every_triplet_gives_its_team_or_fails();
    one_call_makes_several_teams_if_the_members_of_each_agree();
    many_contexts_work_at_once_and_in_sessions();
    a_grid_has_rows_and_columns();
    the_invalid_team_is_refused_without_harm();
    the_shared_team_is_whom_pointers_reach();
    destroying_a_team_completes_its_contexts();
}
