/* The atomics of C11, C++ and OpenMP. Each is done in the strongest order, and is taken to acquire and to release. */
#include "hooks.h"

#define ORDER __ATOMIC_SEQ_CST

static void before(uintptr_t from, const volatile void *word, size_t size, bool writes) {
    pgas_races_flush();
    pgas_races->begin_atomic(from, (uintptr_t)word, (uintptr_t)word + size, writes);
}

static void after(const volatile void *word, size_t size) { pgas_races->end_atomic((uintptr_t)word, (uintptr_t)word + size); }

/* The compiler leaves atomics of 16 bytes to a library that the program need not link. */
static bool swap_wide(volatile __uint128_t *word, __uint128_t *old, __uint128_t new) {
    static char lock;
    while (__atomic_test_and_set(&lock, ORDER)) {}
    __uint128_t found = *word;
    bool is_swapped = found == *old;
    if (is_swapped) *word = new;
    __atomic_clear(&lock, ORDER);
    *old = found;
    return is_swapped;
}

static __uint128_t load_wide(const volatile __uint128_t *word) {
    __uint128_t old = 0;
    swap_wide((volatile __uint128_t *)word, &old, 0);
    return old;
}

#define SWAP(word, old, new) __atomic_compare_exchange_n(word, old, new, false, ORDER, ORDER)
#define LOAD(word) __atomic_load_n(word, ORDER)

#define UPDATE(bits, T, swap, name, result) \
    EXPORT(T, __tsan_atomic##bits##_##name, volatile T *word, T value, int order) { \
        T old = 0; \
        before(CALLER, word, sizeof(T), true); \
        while (!swap(word, &old, (T)(result))) {} \
        after(word, sizeof(T)); \
        return old; \
    }

#define COMPARE(bits, T, swap, name) \
    EXPORT(bool, __tsan_atomic##bits##_##name, volatile T *word, T *old, T value, int order, int order_on_failure) { \
        before(CALLER, word, sizeof(T), true); \
        bool is_swapped = swap(word, old, value); \
        after(word, sizeof(T)); \
        return is_swapped; \
    }

#define ATOMICS(bits, T, load, swap) \
    EXPORT(T, __tsan_atomic##bits##_load, const volatile T *word, int order) { \
        before(CALLER, word, sizeof(T), false); \
        T value = load(word); \
        after(word, sizeof(T)); \
        return value; \
    } \
    EXPORT(void, __tsan_atomic##bits##_store, volatile T *word, T value, int order) { \
        T old = 0; \
        before(CALLER, word, sizeof(T), true); \
        while (!swap(word, &old, value)) {} \
    } \
    UPDATE(bits, T, swap, exchange, value) UPDATE(bits, T, swap, fetch_add, old + value) \
    UPDATE(bits, T, swap, fetch_sub, old - value) UPDATE(bits, T, swap, fetch_and, old & value) \
    UPDATE(bits, T, swap, fetch_or, old | value) UPDATE(bits, T, swap, fetch_xor, old ^ value) \
    UPDATE(bits, T, swap, fetch_nand, ~(old & value)) \
    COMPARE(bits, T, swap, compare_exchange_strong) COMPARE(bits, T, swap, compare_exchange_weak)

ATOMICS(8, uint8_t, LOAD, SWAP) ATOMICS(16, uint16_t, LOAD, SWAP) ATOMICS(32, uint32_t, LOAD, SWAP)
ATOMICS(64, uint64_t, LOAD, SWAP) ATOMICS(128, __uint128_t, load_wide, swap_wide)

/* Between OpenMP's flushes, a plain variable may be a flag. */
EXPORT(void, __tsan_atomic_thread_fence, int order) {
    static char fences;
    pgas_races_release(&fences);
    __atomic_thread_fence(ORDER);
    pgas_races_acquire(&fences);
}

EXPORT(void, __tsan_atomic_signal_fence, int order) { __atomic_signal_fence(ORDER); }
