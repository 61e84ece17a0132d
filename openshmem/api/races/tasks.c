/* OpenMP's tasks. Any thread may run one, so each counts as a thread of its own, unless it uses data of the thread's. */
#include "openmp.h"

void *__real_memcpy(void *, const void *, size_t);

enum { FINAL = 2, DEPEND = 8, NO_GROUP = 1 << 11, DETACH = 1 << 13 };

/* What libgomp is given as a task's data. The program's own follows it. */
struct head {
    /* libgomp reads and writes a loop's bounds and reductions here, and the event of a detached task. */
    uintptr_t words[3];
    size_t written;
    void (*run)(void *), (*copy)(void *, void *);
    void *data;
    size_t size, offset;
    struct task parent;
    char *start;
    unsigned flags;
};

/* All that has run on this thread releases to it, and whether a task has acquired from it. */
static __thread char thread_key;
static __thread bool is_tied;

static void tie_to_thread(void) {
    is_tied = true;
    pgas_races_on_own_data = NULL;
    pgas_races_acquire(&thread_key);
}

static void copy_task(void *to, void *from) {
    struct head *head = __real_memcpy(to, from, sizeof *head);
    void *data = (char *)head + head->offset;
    pgas_races_forget(data, head->size);
    if (head->flags & DETACH) *(uintptr_t *)head->data = head->words[0];
    if (head->copy) head->copy(data, head->data);
    else if (head->size > 0) __real_memcpy(data, head->data, head->size);
    pgas_races_release(head->start);
}

static void run_task(void *block) {
    struct head *head = block;
    struct task task = head->parent, *outer = pgas_races_task;
    void (*outer_hook)(void) = pgas_races_on_own_data;
    task.children = pgas_races_new_keys(), task.is_final |= head->flags & FINAL;
    __real_memcpy((char *)head + head->offset, head->words, head->written);

    pgas_races_release(&thread_key);
    uint32_t interrupted = pgas_races_begin();
    pgas_races_forget_stack(&task);
    pgas_races_acquire(head->start);
    /* A task with dependences is taken to follow every sibling with any that has ended. */
    if (head->flags & DEPEND) pgas_races_acquire(head->parent.children + 1);
    pgas_races_task = &task, pgas_races_on_own_data = tie_to_thread;
    head->run((char *)head + head->offset);
    pgas_races_task = outer, pgas_races_on_own_data = outer_hook;

    if (head->flags & DEPEND) pgas_races_release(head->parent.children + 1);
    if (head->parent.group) pgas_races_release(head->parent.group);
    pgas_races_release(head->parent.children);
    pgas_races_release(&task.region->barriers[task.phase]);
    pgas_races_release(&thread_key);
    pgas_races_forget_stack(&task);
    pgas_races_forget((char *)head + head->offset, head->size);
    pgas_races_end(interrupted);
    if (is_tied) pgas_races_acquire(&thread_key);
}

static struct head describe(void (*run)(void *), void *data, void (*copy)(void *, void *), long size, long align, unsigned flags) {
    size_t offset = (sizeof(struct head) + align - 1) / align * align;
    return (struct head){{0}, 0, run, copy, data, size, offset, *pgas_races_task, pgas_races_new_keys(), flags};
}

#define TASK void (*run)(void *), void *data, void (*copy)(void *, void *), long size, long align
#define WRAPPED(head) run_task, &head, copy_task, head.offset + size, align < 8 ? 8 : align

WRAP(void, GOMP_task, TASK, bool may_defer, unsigned flags, void **depend, int priority, void *detach) {
    if (!pgas_races_task) return __real_GOMP_task(run, data, copy, size, align, may_defer, flags, depend, priority, detach);
    struct head head = describe(run, data, copy, size, align, data ? flags : flags & ~DETACH);
    __real_GOMP_task(WRAPPED(head), may_defer, flags, depend, priority, detach);
    if (!may_defer || head.parent.is_final) pgas_races_acquire(head.parent.children);
}

#define LOOP(name) \
    WRAP(void, name, TASK, unsigned flags, unsigned long tasks, int priority, long start, long end, long step) { \
        if (!pgas_races_task) return __real_##name(run, data, copy, size, align, flags, tasks, priority, start, end, step); \
        struct head head = describe(run, data, copy, size, align, flags & FINAL); \
        __real_memcpy(head.words, data, (size_t)size < sizeof head.words ? (size_t)size : sizeof head.words); \
        head.written = 2 * sizeof(long); \
        if (!(flags & NO_GROUP)) head.parent.group = pgas_races_new_keys(); \
        __real_##name(WRAPPED(head), flags, tasks, priority, start, end, step); \
        pgas_races_acquire(flags & NO_GROUP ? head.parent.children : head.parent.group); \
    }
LOOP(GOMP_taskloop) LOOP(GOMP_taskloop_ull)

WRAP(void, GOMP_taskwait, void) {
    __real_GOMP_taskwait();
    if (pgas_races_task) pgas_races_acquire(pgas_races_task->children);
}

WRAP(void, GOMP_taskwait_depend, void **depend) {
    __real_GOMP_taskwait_depend(depend);
    if (pgas_races_task) pgas_races_acquire(pgas_races_task->children + 1);
}

/* Nested groups share the key of the outermost, which can only hide a race. */
WRAP(void, GOMP_taskgroup_start, void) {
    if (pgas_races_task && !pgas_races_task->group) pgas_races_task->group = pgas_races_new_keys();
    __real_GOMP_taskgroup_start();
}

WRAP(void, GOMP_taskgroup_end, void) {
    __real_GOMP_taskgroup_end();
    if (pgas_races_task) pgas_races_acquire(pgas_races_task->group);
}
