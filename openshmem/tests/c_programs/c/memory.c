/* The symmetric heap. */
#include "suite.h"

/* The block is usable at once, to its last byte, and is the same one on every PE. */
static void is_symmetric(char *block, size_t size) {
    CHECK(block && (uintptr_t)block % _Alignof(max_align_t) == 0);
    shmem_p(block + size - 1, me + 1, right);
    shmem_barrier_all();
    CHECK(block[size - 1] == left + 1);
}

static void reallocating_keeps_the_contents_and_late_puts(void) {
    const size_t sizes[] = {100, 101, 5000, 3 << 20, 2 << 20, 40};
    unsigned char *block = shmem_realloc(NULL, 40);
    FOR(i, 40) block[i] = i + me;
    shmem_barrier_all();
    FOR(n, 6) {
        shmem_p(block, n, right);
        block = (n % 2 ? shmem_realloc : shrealloc)(block, sizes[n]);
        CHECK(block[0] == n);
        for (int i = 1; i < 40; i++) CHECK(block[i] == i + me);
        shmem_barrier_all();
        is_symmetric((char *)block, sizes[n]);
    }
    CHECK(shmem_realloc(block, 0) == NULL);
}

static void freed_memory_is_reused_and_calloc_zeroes_it(void) {
    char *first = NULL;
    FOR(n, 20) {
        char *block = shmem_calloc(1000, 100);
        FOR(i, 100000) CHECK(block[i] == 0);
        CHECK(n == 0 || block == first);
        memset(first = block, 1, 100000);
        shmem_free(block);
    }
}

void memory(void) {
    /* These do nothing, so one PE may call them alone. */
    if (me == 0) CHECK(!shmem_malloc(0) && !shmem_calloc(0, 8) && !shmem_calloc(8, 0) && !shmem_align(64, 0)), shmem_free(NULL);

    char *blocks[] = {shmem_malloc(1), shmalloc(1), shmem_malloc_with_hints(1, SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE)};
    FOR(n, 3) is_symmetric(blocks[n], 1), CHECK(blocks[n] != blocks[(n + 1) % 3]);
    for (size_t alignment = 8; alignment <= 32 << 20; alignment *= 4) {
        char *block = (alignment < 1024 ? shmemalign : shmem_align)(alignment, 77);
        is_symmetric(block, 77);
        CHECK((uintptr_t)block % alignment == 0);
        shmem_free(block);
    }
    FOR(n, 3) shfree(blocks[n]);
    reallocating_keeps_the_contents_and_late_puts();
    freed_memory_is_reused_and_calloc_zeroes_it();
}
