/* PE 1 makes the mistake that the argument names, while PE 0 goes on to a barrier. */
#include <shmem.h>
#include <stdlib.h>
#include <string.h>

#define IS(name) (strcmp(argv[argc - 1], name) == 0)
static long word[2], sync[SHMEM_SYNC_SIZE];
static const long constant = 1;
static uint64_t flag;

int main(int argc, char **argv) {
    long local = 0;
    shmem_team_t team;
    if (IS("early")) shmem_barrier_all();
    shmem_init();
    long *block = shmem_malloc(IS("sizes") && shmem_my_pe() == 1 ? 128 : 64);
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, IS("triplet") && shmem_my_pe() == 0 ? 1 : 2, NULL, 0, &team);
    shmem_team_destroy(team);
    if (shmem_my_pe() == 0 && IS("reduce")) shmem_long_sum_reduce(SHMEM_TEAM_WORLD, word, word, 1);
    if (IS("poll")) {
        static long lock;
        if (shmem_my_pe() == 0) shmem_set_lock(&lock);
        shmem_barrier_all();
        while (shmem_my_pe() == 0 ? !shmem_long_test(word, SHMEM_CMP_NE, 0) : shmem_test_lock(&lock)) {}
    }
    if (IS("last")) shmem_long_broadcast(SHMEM_TEAM_SHARED, word, word + 1, 1, shmem_my_pe());
    if (shmem_my_pe() == 1) {
        if (IS("stack")) shmem_long_put(&local, word, 1, 0);
        if (IS("malloc")) shmem_getmem(&local, calloc(1, 4), 4, 0);
        if (IS("constant")) shmem_long_p((long *)&constant, 1, 0);
        if (IS("overrun")) shmem_long_put(block, word, SIZE_MAX / 4, 0);
        if (IS("stride")) shmem_long_iput(word, word, -100000000, 1, 2, 0);
        if (IS("atomic")) shmem_long_atomic_inc(&local, 0);
        if (IS("misaligned")) shmem_long_atomic_inc((long *)((char *)block + 4), 0);
        if (IS("wait")) shmem_long_wait_until(&local, SHMEM_CMP_NE, 0);
        if (IS("reduce")) shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &local, word, 1);
        if (IS("pe")) shmem_long_p(word, 1, 2);
        if (IS("negative")) shmem_long_atomic_fetch(word, -1);
        if (IS("set")) shmem_barrier(0, 0, 1, sync);
        if (IS("wide")) shmem_barrier(1, 0, 2, sync);
        if (IS("cmp")) shmem_long_test(word, 99, 0);
        if (IS("signal")) shmem_long_put_signal(word, word, 1, &flag, 1, 99, 0);
        if (IS("context")) shmem_ctx_long_p(SHMEM_CTX_INVALID, word, 1, 0);
        if (IS("team")) shmem_team_sync(team);
        if (IS("free")) shmem_free(block + 1);
        if (IS("unlock")) shmem_clear_lock(word);
        if (IS("root")) shmem_long_broadcast(SHMEM_TEAM_SHARED, word, word, 1, 2);
        if (IS("order")) shmem_long_max_reduce(SHMEM_TEAM_WORLD, word, word, 1);
        if (IS("stall")) shmem_long_wait_until(word, SHMEM_CMP_NE, 0);
        if (IS("leave")) return 0;
    }
    shmem_barrier_all();
    shmem_finalize();
    if (IS("late")) shmem_long_p(word, 1, 0);
}
