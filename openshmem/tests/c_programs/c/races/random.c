/* Runs a program that tests/jobs/races/model.rs has made. Each argument is one of its steps. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

static long cells[2];
static uint64_t flags[64];
static volatile long sink;

#define ACCESS(number) case number: \
    if (!strcmp(op, "Put")) shmem_p(cell, 1, target); \
    if (!strcmp(op, "Get")) shmem_g(cell, target); \
    if (!strcmp(op, "Store")) *cell = 1; \
    if (!strcmp(op, "Load")) sink = *cell; \
    if (!strcmp(op, "PutSignal")) shmem_put_signal(cell, &(long){1}, 1, &flags[flag], 1, SHMEM_SIGNAL_SET, target); \
    break;

static void access_at(int line, const char *op, int target, long *cell, int flag) {
    switch (line) {
#line 1000
        ACCESS(0)
        ACCESS(1)
        ACCESS(2)
        ACCESS(3)
        ACCESS(4)
        ACCESS(5)
        ACCESS(6)
        ACCESS(7)
    }
}

int main(int count, char **steps) {
    shmem_init();
    for (int step = 0, pe, target, element, line, flag; step + 1 < count; step++) {
        char op[20];
        sscanf(steps[step + 1], "%d %19s %d %d %d %d", &pe, op, &target, &element, &line, &flag);
        if (!strcmp(op, "Barrier")) shmem_barrier_all();
        if (!strcmp(op, "Sync")) shmem_sync_all();
        if (pe != shmem_my_pe()) continue;
        if (!strcmp(op, "Fence")) shmem_fence();
        if (!strcmp(op, "Quiet")) shmem_quiet();
        if (!strcmp(op, "QuietToward")) shmem_pe_quiet(&target, 1);
        if (!strcmp(op, "Tell")) shmem_atomic_set(&flags[flag], 1, target);
        if (!strcmp(op, "Wait")) shmem_wait_until(&flags[flag], SHMEM_CMP_EQ, 1);
        access_at(line, op, target, &cells[element], flag);
    }
    shmem_finalize();
}
