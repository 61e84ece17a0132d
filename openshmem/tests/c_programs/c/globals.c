/* Every kind of global variable is symmetric, and stays out of a forked child's reach. */
#include <assert.h>
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONG = 100000 };
long initialised = 5, zeroed, early;
long long_initialised[LONG] = {1}, long_zeroed[LONG];
static const long constant[2] = {8, 9};
static int forks, children, ends[2];

/* Some communication libraries replace this, and not faithfully. */
void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    return (void *)syscall(SYS_mremap, old, old_size, size, flags, NULL);
}

static void before_fork(void) { forks++; }
static void in_child(void) { children++; }
__attribute__((constructor)) static void register_handlers(void) { pthread_atfork(before_fork, NULL, in_child); }

static void fork_and_wait(void (*child)(void)) {
    pid_t id = fork();
    if (id == 0) child(), exit(0);
    /* The child must not see this, which comes before it looks. */
    zeroed = -1;
    int status = write(ends[1], "x", 1) != 1;
    assert(!status && waitpid(id, &status, 0) == id && status == 0);
}

static void grandchild(void) { initialised = 300; }

static void child(void) {
    char byte;
    int is_initialized;
    shmem_query_initialized(&is_initialized);
    assert(read(ends[0], &byte, 1) == 1 && !is_initialized);
    assert(zeroed >= 100 && early == 7 && forks == 1 && children == 1 && long_initialised[0] == 1);
    initialised = long_initialised[LONG - 1] = long_zeroed[LONG - 1] = 200;
    fork_and_wait(grandchild);
    assert(initialised == 200);
}

int main(void) {
    static long local;
    early = 7;
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes(), right = (me + 1) % pes, left = (me + pes - 1) % pes;
    assert(shmem_long_g(&initialised, right) == 5 && shmem_long_g(&early, right) == 7);
    assert(shmem_long_g(constant + 1, right) == 9 && shmem_addr_accessible(constant, right));
    shmem_barrier_all();

    long *all[] = {&initialised, &zeroed, &local, long_initialised + LONG - 1, long_zeroed + LONG - 1};
    for (int n = 0; n < 5; n++) shmem_long_p(all[n], 100 + me, right);
    shmem_barrier_all();
    for (int n = 0; n < 5; n++) assert(*all[n] == 100 + left);

    assert(pipe(ends) == 0);
    fork_and_wait(child);
    assert(system("exit 3") == 3 << 8 && forks == 1 && children == 0);
    zeroed = 100 + left;
    shmem_barrier_all();
    for (int n = 0; n < 5; n++) assert(*all[n] == 100 + left && shmem_long_g(all[n], right) == 100 + me);
    shmem_long_broadcast(SHMEM_TEAM_WORLD, long_zeroed, constant, 2, 0);
    shmem_finalize();
    assert(initialised == 100 + left && long_zeroed[1] == 9);
    if (me == 0) puts("verified");
}
