/* Parallel regions, and the constructs within them other than tasks. */
#include "openmp.h"

/* What a thread keeps for the length of a region. */
struct member {
    struct task task;
    /* Whether it may have data of its own outside its stack, which would tie a section to the thread that runs it. */
    bool has_own_data, is_in_section;
    uint32_t interrupted;
    char sections_start, sections_end;
};

__thread struct task *pgas_races_task;
static __thread struct member *member;
static __thread char thread_key;

char *pgas_races_new_keys(void) {
    static char keys[1 << 13];
    static unsigned next;
    return &keys[__atomic_fetch_add(&next, 2, __ATOMIC_RELAXED) % sizeof keys];
}

static void note_own_data(void) {
    member->has_own_data = true;
    if (member->is_in_section) pgas_races_acquire(&member->sections_end);
}

static void run_member(void *data) {
    struct region *region = data;
    struct member ours = {.task = {region, pgas_races_new_keys()}}, *outer = member;
    struct task *outer_task = pgas_races_task;
    void (*outer_hook)(void) = pgas_races_on_own_data;
    bool is_master = region->master == &thread_key;
    uint32_t interrupted = is_master ? NO_THREAD : pgas_races_begin();
    pgas_races_acquire(&region->start);
    member = &ours, pgas_races_task = &ours.task, pgas_races_on_own_data = note_own_data;
    region->run(region->data);
    member = outer, pgas_races_task = outer_task, pgas_races_on_own_data = outer_hook;
    pgas_races_release(&region->barriers[ours.task.phase]);
    if (!is_master) pgas_races_end(interrupted);
}

static void join(struct region *region) {
    pgas_races_acquire(&region->barriers[0]);
    pgas_races_acquire(&region->barriers[1]);
}

/* All take a function, its data, and at most six more words. */
#define PARALLEL(name, has_reductions) \
    WRAP(long, name, void (*run)(void *), void **data, long a, long b, long c, long d, long e, long f) { \
        struct region region = {has_reductions ? *data : NULL, run, data, &thread_key}; \
        pgas_races_release(&region.start); \
        long result = __real_##name(run_member, (void **)&region, a, b, c, d, e, f); \
        join(&region); \
        return result; \
    }
PARALLEL(GOMP_parallel, false) PARALLEL(GOMP_parallel_reductions, true) PARALLEL(GOMP_parallel_sections, false)
PARALLEL(GOMP_parallel_loop_static, false) PARALLEL(GOMP_parallel_loop_dynamic, false)
PARALLEL(GOMP_parallel_loop_guided, false) PARALLEL(GOMP_parallel_loop_runtime, false)
PARALLEL(GOMP_parallel_loop_nonmonotonic_dynamic, false) PARALLEL(GOMP_parallel_loop_nonmonotonic_guided, false)
PARALLEL(GOMP_parallel_loop_nonmonotonic_runtime, false) PARALLEL(GOMP_parallel_loop_maybe_nonmonotonic_runtime, false)

/* A loop with static chunks and `master` call it too. */
WRAP(int, omp_get_thread_num, void) {
    if (pgas_races_on_own_data) pgas_races_on_own_data();
    return __real_omp_get_thread_num();
}

/* Any thread may run a section, so each counts as a thread of its own. They share the frames below `member`. */
static unsigned enter_section(unsigned section) {
    if (!member) return section;
    if (member->is_in_section) {
        pgas_races_release(&member->sections_end);
        pgas_races_end(member->interrupted);
    } else {
        pgas_races_release(&member->sections_start);
    }
    member->is_in_section = section > 0;
    if (section > 0) {
        member->interrupted = pgas_races_begin();
        pgas_races_acquire(&member->sections_start);
        pgas_races_forget_stack(member);
    }
    if (section == 0 || member->has_own_data) pgas_races_acquire(&member->sections_end);
    return section;
}

WRAP(unsigned, GOMP_sections_start, unsigned count) { return enter_section(__real_GOMP_sections_start(count)); }
WRAP(unsigned, GOMP_sections_next, void) { return enter_section(__real_GOMP_sections_next()); }
WRAP(unsigned, GOMP_sections2_start, unsigned count, void *reductions, void *memory) {
    return enter_section(__real_GOMP_sections2_start(count, reductions, memory));
}

static void arrive(void) {
    if (!member) return;
    /* The sections have been cancelled. */
    if (member->is_in_section) enter_section(0);
    pgas_races_release(&member->task.region->barriers[member->task.phase]);
}

static void leave(void) {
    if (!member) return;
    pgas_races_acquire(&member->task.region->barriers[member->task.phase]);
    member->task.phase ^= 1;
}

#define BARRIER(name) \
    WRAP(long, name, long argument) { \
        arrive(); \
        long result = __real_##name(argument); \
        leave(); \
        return result; \
    }
BARRIER(GOMP_barrier) BARRIER(GOMP_barrier_cancel) BARRIER(GOMP_loop_end) BARRIER(GOMP_loop_end_cancel)
BARRIER(GOMP_sections_end) BARRIER(GOMP_sections_end_cancel) BARRIER(GOMP_single_copy_end)
BARRIER(GOMP_workshare_task_reduction_unregister)

WRAP(void, GOMP_sections_end_nowait, void) {
    if (member && member->is_in_section) enter_section(0);
    __real_GOMP_sections_end_nowait();
}

/* It is a barrier for the threads that get something to copy. */
WRAP(void *, GOMP_single_copy_start, void) {
    arrive();
    void *copied = __real_GOMP_single_copy_start();
    if (copied) leave();
    return copied;
}

static char critical, atomic;
static char *ordered(void) { return member ? &member->task.region->ordered : &thread_key; }

/* Each takes at most eight words. */
#define ARGUMENTS void *object, long a, long b, long c, long d, long e, long f, long g
#define ACQUIRES(name, key, condition) \
    WRAP(int, name, ARGUMENTS) { \
        int result = __real_##name(object, a, b, c, d, e, f, g); \
        if (condition) pgas_races_acquire(key); \
        return result; \
    }
#define RELEASES(name, key) \
    WRAP(void, name, void *object) { \
        pgas_races_release(key); \
        __real_##name(object); \
    }
ACQUIRES(GOMP_critical_start, &critical, true) RELEASES(GOMP_critical_end, &critical)
ACQUIRES(GOMP_critical_name_start, object, true) RELEASES(GOMP_critical_name_end, object)
ACQUIRES(GOMP_atomic_start, &atomic, true) RELEASES(GOMP_atomic_end, &atomic)
ACQUIRES(GOMP_ordered_start, ordered(), true) RELEASES(GOMP_ordered_end, ordered())
ACQUIRES(GOMP_doacross_wait, ordered(), true) RELEASES(GOMP_doacross_post, ordered())
ACQUIRES(GOMP_doacross_ull_wait, ordered(), true) RELEASES(GOMP_doacross_ull_post, ordered())
ACQUIRES(omp_set_lock, object, true) ACQUIRES(omp_test_lock, object, result) RELEASES(omp_unset_lock, object)
ACQUIRES(omp_set_nest_lock, object, true) ACQUIRES(omp_test_nest_lock, object, result) RELEASES(omp_unset_nest_lock, object)
