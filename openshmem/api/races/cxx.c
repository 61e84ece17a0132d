/* What libstdc++ does out of line, by its mangled names. The rest of its synchronisation is inlined into the program. */
#include "hooks.h"

/* std::thread's constructor and join. A thread holds only its pthread_t. */
WRAP(void, _ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE, void *thread, void *state, void *unused) {
    pgas_races_expect_thread();
    __real__ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE(thread, state, unused);
}

WRAP(void, _ZNSt6thread4joinEv, void **thread) {
    void *id = *thread;
    __real__ZNSt6thread4joinEv(thread);
    pgas_races_acquire(id);
}

/* std::condition_variable::wait. A unique_lock starts with the address of its mutex. */
WRAP(void, _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE, void *condition, void **lock) {
    pgas_races_release(*lock);
    __real__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE(condition, lock);
    pgas_races_acquire(*lock);
}

/* The guard of a function's static variable, which the program first reads with an atomic load. */
WRAP(int, __cxa_guard_acquire, void *guard) {
    int is_first = __real___cxa_guard_acquire(guard);
    pgas_races->end_atomic((uintptr_t)guard, (uintptr_t)guard + 1);
    return is_first;
}

WRAP(void, __cxa_guard_release, void *guard) {
    pgas_races_flush();
    pgas_races->begin_atomic(CALLER, (uintptr_t)guard, (uintptr_t)guard + 1, true);
    __real___cxa_guard_release(guard);
}

/* new and delete. A block's earlier users may have been other threads. */
#define NEW(name) \
    WRAP(void *, name, size_t size) { \
        void *block = __real_##name(size); \
        if (pgas_races_on_own_data) pgas_races_on_own_data(); \
        pgas_races_forget(block, size); \
        return block; \
    }
#define DELETE(name, known) \
    WRAP(void, name, void *block, size_t size) { \
        if (block) pgas_races_note("delete", CALLER, block, known, true), pgas_races_forget(block, known); \
        __real_##name(block, size); \
    }
NEW(_Znwm) NEW(_Znam) DELETE(_ZdlPv, 1) DELETE(_ZdaPv, 1) DELETE(_ZdlPvm, size) DELETE(_ZdaPvm, size)
