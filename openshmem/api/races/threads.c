/* The beginning and the end of a thread, and the synchronisation of POSIX and C11 threads. */
#include "hooks.h"
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

void *__real_malloc(size_t);
void __real_free(void *);
int __real_pthread_once(pthread_once_t *, void (*)(void));

static __thread uint32_t number = NO_THREAD;
static __thread bool is_known;
static __thread uintptr_t stack, stack_end;
static pthread_key_t ending;
/* How many threads have been expected and have not begun. Their makers release with it as the key. */
static int expected;

void pgas_races_release(const volatile void *key) {
    pgas_races_flush();
    pgas_races->release((uintptr_t)key);
}

void pgas_races_acquire(const volatile void *key) {
    pgas_races_flush();
    pgas_races->acquire((uintptr_t)key);
}

void pgas_races_forget(const void *start, size_t size) {
    if (!pgas_races || pgas_races->whose((uintptr_t)start) == UNWATCHED) return;
    pgas_races_flush();
    pgas_races->forget((uintptr_t)start, (uintptr_t)start + size);
}

static void find_stack(void) {
    pthread_attr_t attributes;
    void *start;
    size_t size;
    if (stack || pthread_getattr_np(pthread_self(), &attributes)) return;
    if (!pthread_attr_getstack(&attributes, &start, &size)) stack = (uintptr_t)start, stack_end = stack + size;
    pthread_attr_destroy(&attributes);
}

void pgas_races_forget_stack(const void *frame) {
    find_stack();
    if (stack < (uintptr_t)frame && (uintptr_t)frame <= stack_end) pgas_races_forget((void *)stack, (uintptr_t)frame - stack);
}

uint32_t pgas_races_begin(void) {
    uint32_t interrupted = number;
    if (is_known) pgas_races_flush();
    is_known = true;
    number = pgas_races->begin_thread(false);
    return interrupted;
}

void pgas_races_end(uint32_t interrupted) {
    pgas_races_flush();
    pgas_races->end_thread(number);
    pgas_races->resume_thread(number = interrupted);
}

static void end_thread(void *unused) {
    pgas_races_release((void *)pthread_self());
    pgas_races_end(NO_THREAD);
}

static void make_key(void) { pthread_key_create(&ending, end_thread); }

/* Its stack, with its thread-local variables, may have been another thread's. */
static void begin_thread(bool follows_all) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    is_known = true;
    number = pgas_races->begin_thread(follows_all);
    __real_pthread_once(&once, make_key);
    pthread_setspecific(ending, &ending);
    if (number > 0) find_stack(), pgas_races_forget_stack((void *)stack_end);
}

void pgas_races_expect_thread(void) {
    pgas_races_release(&expected);
    __atomic_add_fetch(&expected, 1, __ATOMIC_SEQ_CST);
}

void pgas_races_adopt(void) {
    if (is_known) return;
    int left = __atomic_load_n(&expected, __ATOMIC_SEQ_CST);
    while (left > 0 && !__atomic_compare_exchange_n(&expected, &left, left - 1, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
    /* A thread that a library has made may come after anything. */
    begin_thread(left == 0);
    pgas_races_acquire(&expected);
}

struct start { void *(*posix)(void *); thrd_start_t standard; void *argument; };

static struct start *prepare(struct start start) {
    struct start *copy = __real_malloc(sizeof *copy);
    if (copy) *copy = start, pgas_races_release(copy);
    return copy;
}

static struct start enter(struct start *copy) {
    struct start start = *copy;
    begin_thread(false);
    pgas_races_acquire(copy);
    __real_free(copy);
    return start;
}

static void *run_posix(void *copy) { struct start start = enter(copy); return start.posix(start.argument); }
static int run_standard(void *copy) { struct start start = enter(copy); return start.standard(start.argument); }

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    struct start *start = prepare((struct start){.posix = run, .argument = argument});
    int error = start ? __real_pthread_create(thread, attributes, run_posix, start) : EAGAIN;
    if (error) __real_free(start);
    return error;
}

WRAP(int, thrd_create, thrd_t *thread, thrd_start_t run, void *argument) {
    struct start *start = prepare((struct start){.standard = run, .argument = argument});
    int error = start ? __real_thrd_create(thread, run_standard, start) : thrd_nomem;
    if (error) __real_free(start);
    return error;
}

/* Each of these takes its object and at most three more words, and gives 0 for success. */
#define ARGUMENTS void *object, uintptr_t a, uintptr_t b, uintptr_t c
#define ACQUIRES(name) \
    WRAP(int, name, ARGUMENTS) { \
        int error = __real_##name(object, a, b, c); \
        if (!error || error == EOWNERDEAD) pgas_races_acquire(object); \
        return error; \
    }
#define RELEASES(name) \
    WRAP(int, name, ARGUMENTS) { \
        pgas_races_release(object); \
        return __real_##name(object, a, b, c); \
    }
#define WAITS(name) \
    WRAP(int, name, ARGUMENTS) { \
        pgas_races_release((void *)a); \
        int error = __real_##name(object, a, b, c); \
        pgas_races_acquire((void *)a); \
        return error; \
    }

ACQUIRES(pthread_join) ACQUIRES(pthread_tryjoin_np) ACQUIRES(pthread_timedjoin_np) ACQUIRES(thrd_join)
ACQUIRES(pthread_mutex_lock) ACQUIRES(pthread_mutex_trylock) ACQUIRES(pthread_mutex_timedlock)
ACQUIRES(pthread_mutex_clocklock) RELEASES(pthread_mutex_unlock)
ACQUIRES(pthread_rwlock_rdlock) ACQUIRES(pthread_rwlock_tryrdlock) ACQUIRES(pthread_rwlock_timedrdlock)
ACQUIRES(pthread_rwlock_clockrdlock) ACQUIRES(pthread_rwlock_wrlock) ACQUIRES(pthread_rwlock_trywrlock)
ACQUIRES(pthread_rwlock_timedwrlock) ACQUIRES(pthread_rwlock_clockwrlock) RELEASES(pthread_rwlock_unlock)
ACQUIRES(pthread_spin_lock) ACQUIRES(pthread_spin_trylock) RELEASES(pthread_spin_unlock)
ACQUIRES(sem_wait) ACQUIRES(sem_trywait) ACQUIRES(sem_timedwait) ACQUIRES(sem_clockwait) RELEASES(sem_post)
ACQUIRES(mtx_lock) ACQUIRES(mtx_trylock) ACQUIRES(mtx_timedlock) RELEASES(mtx_unlock)
WAITS(pthread_cond_wait) WAITS(pthread_cond_timedwait) WAITS(pthread_cond_clockwait) WAITS(cnd_wait) WAITS(cnd_timedwait)

/* The second wait keeps a fast thread's next release from a slow one. */
WRAP(int, pthread_barrier_wait, pthread_barrier_t *barrier) {
    pgas_races_release(barrier);
    __real_pthread_barrier_wait(barrier);
    pgas_races_acquire(barrier);
    return __real_pthread_barrier_wait(barrier);
}

static __thread struct once { void *flag; void (*run)(void); } once;

static void run_once(void) {
    struct once ours = once;
    ours.run();
    pgas_races_release(ours.flag);
}

WRAP(int, pthread_once, pthread_once_t *flag, void (*run)(void)) {
    once = (struct once){flag, run};
    int error = __real_pthread_once(flag, run_once);
    pgas_races_acquire(flag);
    return error;
}

WRAP(void, call_once, once_flag *flag, void (*run)(void)) {
    once = (struct once){flag, run};
    __real_call_once(flag, run_once);
    pgas_races_acquire(flag);
}
