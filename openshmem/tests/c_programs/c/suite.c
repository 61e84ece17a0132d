/* Runs every family of tests on the heap and on static data. The argument is the thread level. */
#include "suite.h"

int me, pes, left, right;
shmem_ctx_t ctx;
char *arena;
static _Alignas(64) char static_arena[ARENA];

void failed(const char *file, int line, const char *function, const char *condition) {
    const char *where = arena == static_arena ? "static data" : "the heap";
    fprintf(stderr, "%s:%d: PE %d of %d, in %s on %s: not %s\n", file, line, me, pes, function, where, condition);
    shmem_global_exit(1);
}

void fresh(size_t bytes) {
    shmem_barrier_all();
    memset(arena, 0, bytes);
    shmem_barrier_all();
}

static void queries(int level) {
    int provided = -1, major, minor;
    char name[SHMEM_MAX_NAME_LEN];
    shmem_query_thread(&provided);
    shmem_info_get_version(&major, &minor);
    shmem_info_get_name(name);
    shmem_pcontrol(3, "more", 1.0);
    CHECK(provided == level && major == 1 && minor == 5 && !strcmp(name, _SHMEM_VENDOR_STRING));
    CHECK(_my_pe() == me && _num_pes() == pes && 0 <= me && me < pes);
    CHECK(shmem_pe_accessible(pes - 1) && !shmem_pe_accessible(pes) && !shmem_pe_accessible(-1));
}

int main(int argc, char **argv) {
    int level = argc > 1 && !strcmp(argv[1], "multiple") ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE, provided;
    if (shmem_init_thread(level, &provided) != 0 || provided != level) return 1;
    me = shmem_my_pe(), pes = shmem_n_pes(), left = (me + pes - 1) % pes, right = (me + 1) % pes;
    queries(level);
    memory();
    CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
    char *arenas[] = {shmem_malloc(ARENA), static_arena};
    FOR(n, 2) {
        arena = arenas[n];
        transfers(), atomics(), waits(), collectives(), reductions(), teams();
        if (level == SHMEM_THREAD_MULTIPLE) threads();
    }
    shmem_finalize();
    if (me == 0) puts("verified");
}
