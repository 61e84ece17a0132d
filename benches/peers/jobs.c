/* The jobs of ../jobs/main.rs, except "idle", on MPI. Where those put, get or signal, these send and receive. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { REPEATS = 2000, BATCHES = 7, LAPS = 15, MAX_THREADS = 64 };
static int me, size;

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }
static double median(double *t, int n) { qsort(t, n, sizeof *t, ascending); return t[n / 2]; }
static long nanoseconds(clockid_t clock) { struct timespec t; clock_gettime(clock, &t); return t.tv_sec * 1000000000 + t.tv_nsec; }
static long now(void) { return nanoseconds(CLOCK_MONOTONIC); }
static void require(int ok, const char *what) { if (!ok) { fprintf(stderr, "rank %d: %s\n", me, what); MPI_Abort(MPI_COMM_WORLD, 1); } }

static void barriers(void) {
    double t[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        MPI_Barrier(MPI_COMM_WORLD);
        long start = now();
        for (int i = 0; i < REPEATS; i++) MPI_Barrier(MPI_COMM_WORLD);
        t[batch] = (double)(now() - start) / REPEATS;
    }
    if (!me) printf("barrier %.0f ns\n", median(t, BATCHES));
}

/* Sends the token round LAPS times. On rank 0, hops gets the time of a hop in each lap. */
static void laps(double *hops) {
    static long lap;
    for (int i = 0; i < LAPS; i++) {
        long start = now(), token = ++lap;
        if (me) MPI_Recv(&token, 1, MPI_LONG, me - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&token, 1, MPI_LONG, (me + 1) % size, 0, MPI_COMM_WORLD);
        if (!me) MPI_Recv(&token, 1, MPI_LONG, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        require(token == lap, "the token is wrong");
        hops[i] = (double)(now() - start) / size;
    }
}

static void token(void) {
    double before[LAPS], after[LAPS];
    MPI_Barrier(MPI_COMM_WORLD);
    laps(before);
    if (!me) usleep(100000);
    laps(after);
    double first = after[0];
    if (!me) printf("before %.0f ns\nfirst %.0f ns\nafter %.0f ns\n", median(before, LAPS), first, median(after, LAPS));
}

static void late(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    long cpu = nanoseconds(CLOCK_PROCESS_CPUTIME_ID), start = now();
    if (!me) sleep(2);
    long arrived = now();
    MPI_Barrier(MPI_COMM_WORLD);
    long left = now(), times[] = {arrived, left};
    MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    double share = me ? 100.0 * (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (now() - start) : 0;
    MPI_Allreduce(MPI_IN_PLACE, &share, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (!me) printf("delay %ld ns\ncpu %.2f %%\n", times[1] - times[0], share);
}

static pthread_barrier_t measuring;

/* A further thread of rank 0. Its number is its tag. It lives until the memory has been measured. */
static void *talk(void *number) {
    int tag = (long)number, word = 0;
    for (int rank = 1; rank < size; rank++)
        MPI_Sendrecv_replace(&word, 1, MPI_INT, rank, tag, rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    pthread_barrier_wait(&measuring);
    pthread_barrier_wait(&measuring);
    return NULL;
}

static double private_mib(void) {
    char line[256];
    double kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "RssAnon: %lf", &kib);
    fclose(status);
    require(kib >= 0, "there is no RssAnon");
    return kib / 1024;
}

static void memory(int threads) {
    int word = 0;
    for (int step = 1; step < size; step++)
        MPI_Sendrecv_replace(&word, 1, MPI_INT, (me + step) % size, 0, (me + size - step) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (me) {
        for (int i = 1; i < threads; i++) {
            MPI_Status status;
            MPI_Recv(&word, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
            MPI_Send(&word, 1, MPI_INT, 0, status.MPI_TAG, MPI_COMM_WORLD);
        }
        return;
    }
    pthread_t others[MAX_THREADS];
    pthread_barrier_init(&measuring, NULL, threads);
    for (long i = 1; i < threads; i++) require(!pthread_create(others + i, NULL, talk, (void *)i), "cannot start a thread");
    pthread_barrier_wait(&measuring);
    printf("private %.1f MiB\n", private_mib());
    pthread_barrier_wait(&measuring);
    for (int i = 1; i < threads; i++) pthread_join(others[i], NULL);
}

int main(int argc, char **argv) {
    const char *job = argc > 1 ? argv[1] : "";
    int threads = argc > 2 ? atoi(argv[2]) : 1, wanted = threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, level;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(threads >= 1 && threads <= MAX_THREADS && level >= wanted, "cannot have that many threads");
    if (!strcmp(job, "barriers")) barriers();
    else if (!strcmp(job, "token")) token();
    else if (!strcmp(job, "late")) late();
    else if (!strcmp(job, "memory")) memory(threads);
    else require(!strcmp(job, "empty"), "usage: jobs empty | barriers | token | late | memory THREADS");
    MPI_Finalize();
}
