/* Runs every case, racy or fixed, and prints the lines that must be reported. */
#include "cases.h"

bool fixed;
int me;
long x[4], y[4], flag, lock;
uint64_t signal_word;

static const char *current;
static __thread volatile long sink;

void mark(const char *file, int line) {
    if (!fixed && current) printf("%s|at|%s:%d\n", current, strrchr(file, '/') + 1, line);
}

void use(long value) { sink = value; }

/* A case with no advice has no race. */
void run(const char *name, void (*body)(void), const char *advice) {
    memset(x, 0, sizeof x), memset(y, 0, sizeof y), flag = 0, signal_word = 0;
    current = advice ? name : NULL;
    if (!fixed && advice && me == 0) printf("%s|says|%s\n", name, advice);
    shmem_barrier_all();
    body();
    shmem_barrier_all();
}

int main(int count, char **arguments) {
    int level;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level);
    me = shmem_my_pe(), fixed = count > 1 && strcmp(arguments[1], "fixed") == 0;
    pair_cases(), order_cases(), atomic_cases(), collective_cases(), thread_cases();
    shmem_finalize();
    if (me == 0) puts("finished");
}
