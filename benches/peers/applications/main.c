/* Arguments name the applications to run (default: all). Prints "name time ns" for a step of each. */
#include "application.h"
#include <stdio.h>
#include <time.h>

enum { BATCHES = 5, LEAST_NS = 40000000 };
int me, pes;

#ifdef USE_MPI
static void start(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
}
static void stop(void) { MPI_Finalize(); }
void *symmetric(size_t bytes) { return memset(aligned_alloc(64, (bytes + 63) / 64 * 64), 0, bytes); }
void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
long sum(long value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return value;
}
#else
static long *term;
static void start(void) {
    shmem_init();
    me = shmem_my_pe(), pes = shmem_n_pes();
    term = symmetric(sizeof *term);
}
static void stop(void) { shmem_finalize(); }
void *symmetric(size_t bytes) {
    void *block = shmem_align(64, bytes);
    require(block, "the allocation");
    memset(block, 0, bytes);
    barrier();
    return block;
}
void barrier(void) { shmem_barrier_all(); }
long sum(long value) {
    long total = 0;
    *term = value;
    barrier();
    for (int pe = 0; pe < pes; pe++) total += shmem_long_g(term, pe);
    barrier();
    return total;
}
#endif

void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "PE %d: %s is wrong\n", me, what);
    exit(1);
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* Nanoseconds for `count` more steps, as PE 0 saw it. */
static long timed(const struct application *application, long *steps, long count) {
    barrier();
    long begun = now();
    while (count--) application->step(++*steps);
    barrier();
    return sum(me ? 0 : now() - begun);
}

static int ascending(const void *a, const void *b) { return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b); }

static void run(const struct application *application) {
    long steps = 0, count = 1, times[BATCHES];
    application->start();
    while (timed(application, &steps, count) < LEAST_NS) count *= 2;
    for (int batch = 0; batch < BATCHES; batch++) times[batch] = timed(application, &steps, count);
    application->check(steps);
    qsort(times, BATCHES, sizeof *times, ascending);
    if (me == 0) printf("%s %.0f ns\n", application->name, (double)times[BATCHES / 2] / count), fflush(stdout);
}

int main(int argc, char **argv) {
    const struct application *all[] = {&transpose, &bucket_sort, &queues, &histogram, &wavefront, &halo, NULL};
    start();
    for (int i = 0; argc == 1 && all[i]; i++) run(all[i]);
    for (int argument = 1; argument < argc; argument++) {
        int i = 0;
        while (all[i] && strcmp(all[i]->name, argv[argument])) i++;
        require(all[i], "the name of an application");
        run(all[i]);
    }
    stop();
}
