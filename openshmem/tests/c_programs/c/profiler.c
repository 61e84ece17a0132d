/* Replaces two routines, as a profiler would. */
#include <assert.h>
#include <pshmem.h>
#include <stdio.h>

static int calls, level;
static long word;

void shmem_long_p(long *dest, long value, int pe) { calls++, pshmem_long_p(dest, value, pe); }
void shmem_pcontrol(int new_level, ...) { level = new_level; }

int main(void) {
    shmem_init();
    shmem_pcontrol(2);
    shmem_p(&word, 5, 1 - shmem_my_pe());
    shmem_barrier_all();
    assert(calls == 1 && level == 2 && word == 5);
    if (shmem_my_pe() == 0) puts("verified");
    shmem_finalize();
}
