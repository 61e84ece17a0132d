/* Prints the CPU that OpenMP has bound each PE to, and registers an exit handler before it starts. */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

static void leave(void) { puts("left"); }

int main(void) {
    atexit(leave);
    shmem_init();
    if (omp_get_proc_bind() != omp_proc_bind_false) printf("%d\n", sched_getcpu());
    shmem_finalize();
}
