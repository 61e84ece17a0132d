/* Ends in the way that the first argument names, with the status in the second. */
#include <assert.h>
#include <mpp/shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IS(name) (strcmp(argv[1], name) == 0)
static int me, word;

static void handler(void) {
    printf("handler of PE %d", me);
    shmem_finalize();
}

/* PE 0 is in a barrier and PE 2 computes when PE 1 ends the job. */
static void exit_globally(int status, const char *files) {
    char path[4096];
    snprintf(path, sizeof path, "%s.%d", files, me);
    fputs("buffered", fopen(path, "w"));
    atexit(handler);
    shmem_barrier_all();
    if (me == 1) shmem_global_exit(status);
    while (me == 2) usleep(1000);
    shmem_barrier_all();
    puts("went on");
}

static void initialise_twice(void) {
    int is_initialized;
    shmem_init();
    shmem_finalize();
    shmem_query_initialized(&is_initialized);
    assert(is_initialized);
    shmem_int_p(&word, 42, 0);
    shmem_finalize();
    shmem_query_initialized(&is_initialized);
    assert(!is_initialized);
    if (me == 0) printf("PE %d of %d has %d\n", shmem_my_pe(), shmem_n_pes(), word);
    _exit(0);
}

/* The heap may hold 4 MiB, so each round needs the memory that the one before did not free. */
static void initialise_again(int status) {
    for (int round = 1; round <= 3; round++) {
        int wanted = round == 2 ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE, level;
        shmem_ctx_t ctx;
        shmem_finalize();
        assert(shmem_init_thread(wanted, &level) == 0 && level == wanted && shmem_ctx_create(0, &ctx) == 0);
        int *block = shmem_malloc(3 << 20), pes = shmem_n_pes();
        shmem_ctx_int_p(ctx, block, round + me, (me + 1) % pes), shmem_ctx_int_atomic_inc(ctx, &word, 0);
        shmem_ctx_quiet(ctx), shmem_sync_all();
        assert(*block == round + (me + pes - 1) % pes);
    }
    if (me == 0) printf("%d in all\n", word);
    if (me == 1 && status == 1) _exit(0);
    if (me == 1 && status > 1) shmem_global_exit(status);
    shmem_barrier_all();
}

/* The heap may hold 4 MiB. */
static void run_out_of_memory(void) {
    char *block = shmem_malloc(3 << 20);
    *block = 9;
    assert(!shmem_malloc(2 << 20) && !shmem_malloc(SIZE_MAX) && !shmem_calloc(SIZE_MAX / 2 + 2, 2) && !shmem_align(24, 8));
    assert(!shmem_realloc(block, 5 << 20) && *block == 9);
    shmem_free(block);
    assert(shmem_malloc(4 << 20));
    if (me == 0) puts("survived");
}

int main(int argc, char **argv) {
    assert(argc > 2);
    int status = atoi(argv[2]);
    start_pes(0), start_pes(0);
    me = _my_pe();
    if (IS("global")) exit_globally(status, argv[3]);
    if (IS("all")) shmem_global_exit(status);
    if (IS("nested")) initialise_twice();
    if (IS("again")) initialise_again(status);
    if (IS("full")) run_out_of_memory();
    if (IS("desert") && me == 0) shmem_int_wait(&word, 0);
    if (IS("return")) {
        /* The others return at once, so they must still answer afterwards. */
        shmem_int_inc(&word, 0);
        if (me == 0) {
            shmem_int_wait_until(&word, _SHMEM_CMP_EQ, _num_pes());
            usleep(100000);
            printf("%d arrived\n", word + shmem_int_g(&me, _num_pes() - 1) - (_num_pes() - 1));
        }
    }
    return status;
}
