/* The threads of one PE, with OpenMP and with pthreads. */
#include "cases.h"
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

static void master_has_no_barrier(void) {
    long into;
    #pragma omp parallel num_threads(2)
    {
        #pragma omp master
        RACY(shmem_get(&into, x, 1, 1));
        if (fixed) {
            #pragma omp barrier
        }
        RACY(use(into));
    }
}

static void one_thread_puts_and_another_synchronises(void) {
    #pragma omp parallel num_threads(2)
    {
        if (me == 0 && omp_get_thread_num() == 1) RACY(shmem_p(x, 1, 1));
        if (fixed) {
            #pragma omp barrier
        }
        #pragma omp master
        shmem_barrier_all();
    }
    if (me == 1) RACY(use(x[0]));
}

static void one_thread_synchronises_and_another_reads(void) {
    if (me == 0) RACY(shmem_p(x, 1, 1));
    #pragma omp parallel num_threads(2)
    {
        #pragma omp master
        shmem_barrier_all();
        if (fixed) {
            #pragma omp barrier
        }
        if (me == 1 && omp_get_thread_num() == 1) RACY(use(x[0]));
    }
}

static void two_sections(void) {
    long into;
    #pragma omp parallel sections num_threads(2)
    {
        #pragma omp section
        RACY(shmem_get(&into, x, 1, 1));
        #pragma omp section
        if (!fixed) RACY(use(into));
    }
    use(into);
}

static void two_tasks(void) {
    long into;
    #pragma omp parallel num_threads(2)
    #pragma omp single
    {
        #pragma omp task shared(into)
        RACY(shmem_get(&into, x, 1, 1));
        if (fixed) {
            #pragma omp taskwait
        }
        #pragma omp task shared(into)
        RACY(use(into));
    }
}

static void critical_section_needs_a_quiet(void) {
    #pragma omp parallel num_threads(3)
    #pragma omp critical
    {
        RACY(shmem_p(&x[me], 1, 1));
        if (fixed) shmem_quiet();
    }
}

static void loop_that_is_not_ordered(void) {
    #pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    for (int n = 0; n < 2; n++) {
        if (!fixed) RACY(shmem_get(y, x, 1, 1));
        #pragma omp ordered
        if (fixed) shmem_get(y, x, 1, 1);
    }
}

static void single_and_loops_end_in_barriers(void) {
    #pragma omp parallel num_threads(3)
    {
        #pragma omp for schedule(dynamic)
        for (int n = 0; n < 4; n++) shmem_p(&x[n], n, (me + 1) % 3);
        #pragma omp single
        shmem_barrier_all();
        use(x[omp_get_thread_num()]);
    }
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool is_done;
static bool is_there;

static void *put(void *unused) { return RACY(shmem_p(&x[me], 1, 1)), NULL; }

static void quiet_before_the_join(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, put, NULL);
    shmem_quiet(), pthread_join(thread, NULL);
    if (fixed) shmem_quiet();
    RACY(use(shmem_g(&x[me], 1)));
}

static void *get_and_tell(void *into) {
    RACY(shmem_get((long *)into, x, 1, 1));
    pthread_mutex_lock(&mutex), is_there = true, pthread_cond_signal(&changed), pthread_mutex_unlock(&mutex);
    is_done = true;
    return NULL;
}

static void beside_a_get(void (*await)(void), void (*read)(long *)) {
    pthread_t thread;
    long into;
    is_there = is_done = false;
    pthread_create(&thread, NULL, get_and_tell, &into);
    if (fixed) await();
    read(&into), pthread_join(thread, NULL);
}

static void await_condition(void) {
    pthread_mutex_lock(&mutex);
    while (!is_there) pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
}

static void await_atomic(void) { while (!is_done) sched_yield(); }
static void read_one(long *into) { RACY(use(*into)); }
static void write_one(long *into) { RACY(*into = 1); }
static void condition_variable(void) { beside_a_get(await_condition, read_one); }
static void atomic_of_c11(void) { beside_a_get(await_atomic, write_one); }

void thread_cases(void) {
    RUN(master_has_no_barrier, "Nothing orders the two threads");
    RUN(one_thread_puts_and_another_synchronises, "of `x`, on PE 1");
    RUN(one_thread_synchronises_and_another_reads, "of `x`, on PE 1");
    RUN(two_sections, "Nothing orders the two threads");
    RUN(two_tasks, "Nothing orders the two threads");
    RUN(critical_section_needs_a_quiet, "call shmem_quiet");
    RUN(loop_that_is_not_ordered, "another thread");
    RUN(single_and_loops_end_in_barriers, NULL);
    RUN(quiet_before_the_join, "call shmem_quiet");
    RUN(condition_variable, "Nothing orders the two threads");
    RUN(atomic_of_c11, "Nothing orders the two threads");
}
