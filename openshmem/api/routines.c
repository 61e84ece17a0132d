/* The entry points. Each says which routine it is, and calls one of the few functions of the Rust library.
 * It is C99, so that the generic macros stay out of the way. */
#include "pshmem.h"
#include "shmemx.h"
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* These mirror the #[repr(C)] types of the library. */
struct routine { uint32_t name; uint8_t size, number, deferred, operation; };
struct shape { ptrdiff_t dest_stride, source_stride; size_t block, count; };
struct signal { uint64_t *address, value; int operation, pe; };
struct watch { const void *words; size_t count; const int *status; const void *values; int comparison; bool is_vector; };
struct wish { const shmem_team_config_t *config; long mask; shmem_team_t *team; };
struct group { shmem_team_t team; const long *sync; int start, log_stride, size; bool is_active_set; };
typedef struct routine R;
typedef const struct group *G;

enum { SIGNED = 'i', UNSIGNED = 'u', REAL = 'r', COMPLEX = 'c', CHAR = CHAR_MIN < 0 ? SIGNED : UNSIGNED };

#define ROUTINE(...) ((R){__VA_ARGS__})
#define TEAM(handle) (&(struct group){.team = handle})
#define ACTIVE_SET (&(struct group){SHMEM_TEAM_INVALID, pSync, PE_start, logPE_stride, PE_size, true})
#define WATCH(values, is_vector) (&(struct watch){ivars, nelems, status, values, cmp, is_vector})

/* A value travels as its bits, zero-extended. */
static inline uint64_t bits_of(const void *value, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, value, size);
    return bits;
}
#define BITS(value) bits_of(&value, sizeof value)
#define RETURN(type, call) uint64_t bits = call; type old; memcpy(&old, &bits, sizeof old); return old

#pragma GCC visibility push(hidden)
/* While a tool listens, each entry point first says where it was called from. Its arguments wait in memory meanwhile,
 * or the compiler would save registers for them on the usual path too. */
bool pgas_shmem_wants_callers;
__attribute__((cold)) void pgas_shmem_called_from(R, void *address);
#define ENTER(routine, save, restore) \
    if (__builtin_expect(pgas_shmem_wants_callers, 0)) { save pgas_shmem_called_from(routine, __builtin_return_address(0)); restore }
#define SAVE(argument) __typeof__(argument) volatile saved_##argument = argument;
#define RESTORE(argument) argument = saved_##argument;

const void *pgas_shmem_detector(void (*flush)(void));
void pgas_shmem_allow_races(bool begins);

void pgas_shmem_load(void);
void pgas_shmem_unload(void);
int pgas_shmem_init(R, int level, int *provided);
void pgas_shmem_finalize(void);
PGAS_SHMEM_NORETURN void pgas_shmem_global_exit(int status);
int pgas_shmem_thread_level(R);
bool pgas_shmem_is_initialized(void);
void pgas_shmem_set_profiling(bool on);
void pgas_shmem_begin_region(const char *name, void *return_address);
void pgas_shmem_end_region(void);

bool pgas_shmem_is_accessible(R, const void *address, int pe);
void *pgas_shmem_pointer(R, shmem_team_t, const void *address, int pe);
void *pgas_shmem_allocate(R, size_t size, size_t alignment);
void *pgas_shmem_reallocate(R, void *block, size_t size);
void pgas_shmem_free(R, void *block);

int pgas_shmem_rank(R, shmem_team_t);
int pgas_shmem_size(R, shmem_team_t);
int pgas_shmem_get_config(R, shmem_team_t, long mask, shmem_team_config_t *);
int pgas_shmem_translate(R, shmem_team_t from, int pe, shmem_team_t to);
int pgas_shmem_split_strided(R, shmem_team_t parent, int start, int stride, int size, const struct wish *);
int pgas_shmem_split_2d(R, shmem_team_t parent, int columns, const struct wish *row, const struct wish *column);
void pgas_shmem_destroy_team(R, shmem_team_t);

int pgas_shmem_create_context(R, shmem_team_t, long options, shmem_ctx_t *);
void pgas_shmem_destroy_context(R, shmem_ctx_t);
shmem_team_t pgas_shmem_team_of(R, shmem_ctx_t);
void pgas_shmem_flush(R, shmem_ctx_t);
void pgas_shmem_fence(R, shmem_ctx_t);
void pgas_shmem_quiet(R, shmem_ctx_t);
void pgas_shmem_quiet_toward(R, shmem_ctx_t, int pe);

void pgas_shmem_put(R, shmem_ctx_t, void *dest, const void *source, size_t count, int pe);
void pgas_shmem_get(R, shmem_ctx_t, void *dest, const void *source, size_t count, int pe);
void pgas_shmem_put_strided(R, shmem_ctx_t, void *dest, const void *source, const struct shape *, int pe);
void pgas_shmem_get_strided(R, shmem_ctx_t, void *dest, const void *source, const struct shape *, int pe);
void pgas_shmem_put_signal(R, shmem_ctx_t, void *dest, const void *source, size_t count, const struct signal *);

void pgas_shmem_update(R, shmem_ctx_t, void *word, uint64_t operand, int pe);
uint64_t pgas_shmem_fetch(R, shmem_ctx_t, const void *word, uint64_t operand, uint64_t expected, int pe);
void pgas_shmem_fetch_into(R, shmem_ctx_t, const void *word, uint64_t operand, uint64_t expected, int pe, void *old);

uint64_t pgas_shmem_fetch_signal(R, const void *word);
uint64_t pgas_shmem_wait(R, const void *word, int comparison, uint64_t value);
bool pgas_shmem_test(R, const void *word, int comparison, uint64_t value);
bool pgas_shmem_all(R, const struct watch *);
size_t pgas_shmem_any(R, const struct watch *);
size_t pgas_shmem_some(R, const struct watch *, size_t *indices);

void pgas_shmem_set_lock(R, long *lock);
bool pgas_shmem_try_lock(R, long *lock);
void pgas_shmem_clear_lock(R, long *lock);

int pgas_shmem_sync(R, G, bool completes);
int pgas_shmem_broadcast(R, G, void *dest, const void *source, size_t count, int root);
int pgas_shmem_collect(R, G, void *dest, const void *source, size_t count);
int pgas_shmem_fcollect(R, G, void *dest, const void *source, size_t count);
int pgas_shmem_alltoall(R, G, void *dest, const void *source, size_t count);
int pgas_shmem_alltoalls(R, G, void *dest, const void *source, const struct shape *);
int pgas_shmem_reduce(R, G, void *dest, const void *source, size_t count);
int pgas_shmem_scan(R, G, void *dest, const void *source, size_t count, bool inclusive);

/* The names of all routines, end to end. A routine's `name` is its offset here, and then 8 bits of length. */
const char pgas_shmem_names[] =
@NAMES@;

/* The arithmetic that Rust lacks: `left = left OP right`, on bytes that need not be aligned. */
#define COMBINE(type, result) do { \
        type a, b; \
        memcpy(&a, left, sizeof a), memcpy(&b, right, sizeof b); \
        a = result; \
        memcpy(left, &a, sizeof a); \
    } while (0)

void pgas_shmem_combine(R, void *left, const void *right);
void pgas_shmem_combine(R routine, void *left, const void *right) {
    char op = routine.operation;
    if (routine.number == REAL) /* As for float and double, the least and the greatest pass over a NaN. */
        COMBINE(long double, op == '+' ? a + b : op == '*' ? a * b : a != a || (op == '<' ? b < a : b > a) ? b : a);
    else if (routine.size == sizeof(float _Complex))
        COMBINE(float _Complex, op == '+' ? a + b : a * b);
    else
        COMBINE(double _Complex, op == '+' ? a + b : a * b);
}
#pragma GCC visibility pop

/* Before the program's own constructors, even if it is linked statically. */
__attribute__((constructor(101))) static void load(void) { pgas_shmem_load(); }
/* After the program's own destructors, likewise. */
__attribute__((destructor(101))) static void unload(void) { pgas_shmem_unload(); }

void shmemx_region_begin(const char *name) {
    if (pgas_shmem_wants_callers) pgas_shmem_begin_region(name, __builtin_return_address(0));
}

void shmemx_region_end(void) {
    if (pgas_shmem_wants_callers) pgas_shmem_end_region();
}

/* For the code in races/. */
const void *pgas_shmem_check_races(void (*flush)(void));
const void *pgas_shmem_check_races(void (*flush)(void)) { return pgas_shmem_detector(flush); }

void shmemx_allow_races_begin(void) { pgas_shmem_allow_races(true); }
void shmemx_allow_races_end(void) { pgas_shmem_allow_races(false); }

/* Each routine is a weak alias of its profiling name, so that a profiler can replace it. */
@DEFINITIONS@
