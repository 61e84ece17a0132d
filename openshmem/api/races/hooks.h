/* What `oshcc --check-races` links into a program. The compiler calls it before each load and store, as it would call
 * ThreadSanitizer, and the linker sends it the program's calls to each function that is defined here with WRAP. */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* This mirrors the #[repr(C)] type in src/hooks.rs. A key names what one thread releases and others acquire. */
struct detector {
    void (*collect)(const char *call, uintptr_t from, uintptr_t start, uintptr_t end, bool writes);
    void (*commit)(bool publishes);
    int (*whose)(uintptr_t start);
    void (*forget)(uintptr_t start, uintptr_t end);
    void (*begin_atomic)(uintptr_t from, uintptr_t start, uintptr_t end, bool writes);
    void (*end_atomic)(uintptr_t start, uintptr_t end);
    void (*release)(uintptr_t key);
    void (*acquire)(uintptr_t key);
    uint32_t (*begin_thread)(bool follows_all);
    void (*end_thread)(uint32_t number);
    void (*resume_thread)(uint32_t number);
};
enum { UNWATCHED, OWN, REMOTE };
const struct detector *pgas_shmem_check_races(void (*flush)(void));

#define NO_THREAD UINT32_MAX
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define EXPORT(type, name, ...) type name(__VA_ARGS__); type name(__VA_ARGS__)
#define WRAP(type, name, ...) type __real_##name(__VA_ARGS__); EXPORT(type, __wrap_##name, __VA_ARGS__)

#pragma GCC visibility push(hidden)
extern const struct detector *pgas_races;

/* Notes an access by `call`, which returns to `from`. */
void pgas_races_note(const char *call, uintptr_t from, const void *start, size_t size, bool writes);
/* Tells the detector of the calling thread's accesses. The others below begin with it. */
void pgas_races_flush(void);
void pgas_races_forget(const void *start, size_t size);
void pgas_races_release(const volatile void *key);
void pgas_races_acquire(const volatile void *key);

/* A thread, a task or a section begins, which comes after nothing until it acquires. Gives what it interrupts. */
uint32_t pgas_races_begin(void);
void pgas_races_end(uint32_t interrupted);
/* Gives the calling thread a number if it has none. */
void pgas_races_adopt(void);
/* Says that a thread is about to be made in a way that lets nothing run first in it. */
void pgas_races_expect_thread(void);
/* Forgets the calling thread's stack below `frame`. */
void pgas_races_forget_stack(const void *frame);
/* Is called, if it is set, when the thread touches a thread-local variable or allocates. */
extern __thread void (*pgas_races_on_own_data)(void);
#pragma GCC visibility pop
