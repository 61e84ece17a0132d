/* Loads and stores. Each instruction has a run of addresses, which grows for as long as it stays contiguous. */
#include "hooks.h"
#include <link.h>

enum { RUNS = 1024 };
struct run { uintptr_t from, start, end; const char *call; };
static __thread struct run runs[RUNS];
static __thread bool is_store[RUNS], is_busy;
static __thread uint16_t used[RUNS], count;

const struct detector *pgas_races;
__thread void (*pgas_races_on_own_data)(void);
/* Where the executable's thread-local variables are, from `runs`. */
static uintptr_t locals_offset, locals_size;

static int find_locals(struct dl_phdr_info *object, size_t size, void *unused) {
    for (int n = 0; n < object->dlpi_phnum; n++)
        if (object->dlpi_phdr[n].p_type == PT_TLS) locals_size = object->dlpi_phdr[n].p_memsz;
    locals_offset = (uintptr_t)object->dlpi_tls_data - (uintptr_t)runs;
    return 1;
}

/* Each file that was compiled for it calls this first. */
EXPORT(void, __tsan_init, void) {
    if (pgas_races) return;
    pgas_races = pgas_shmem_check_races(pgas_races_flush);
    dl_iterate_phdr(find_locals, NULL);
    pgas_races_adopt();
}

__attribute__((constructor(101))) static void load(void) { __tsan_init(); }

static void collect(const struct run *run) {
    pgas_races->collect(run->call, run->from, run->start, run->end, is_store[run - runs]);
}

void pgas_races_flush(void) {
    if (!pgas_races) __tsan_init();
    pgas_races_adopt();
    if (is_busy) return;
    is_busy = true;
    for (; count > 0; count--) {
        struct run *run = &runs[used[count - 1]];
        collect(run);
        run->from = 0;
    }
    pgas_races->commit(false);
    is_busy = false;
}

__attribute__((noinline)) static void begin_run(const char *call, uintptr_t from, uintptr_t start, size_t size, bool writes) {
    /* A signal handler has interrupted this file. */
    if (is_busy) return;
    if (!pgas_races) __tsan_init();
    if (pgas_races_on_own_data && start - (uintptr_t)runs - locals_offset < locals_size) pgas_races_on_own_data();
    /* It may be a flag that another PE waits for, so it must be in the log before it is made. */
    bool is_flag = writes && size <= 8 && pgas_races->whose(start) == REMOTE;
    if (is_flag) pgas_races_flush();
    else pgas_races_adopt();

    struct run *run = &runs[from % RUNS];
    if (run->from == from && start + size == run->start) {
        run->start = start;
        return;
    }
    is_busy = true;
    if (run->from) collect(run);
    else used[count++] = from % RUNS;
    *run = (struct run){from, start, start + size, call};
    is_store[from % RUNS] = writes;
    if (is_flag) {
        collect(run);
        pgas_races->commit(true);
        run->start = run->end;
    }
    is_busy = false;
}

__attribute__((always_inline)) static inline void note(const char *call, uintptr_t from, uintptr_t start, size_t size, bool writes) {
    struct run *run = &runs[from % RUNS];
    if (__builtin_expect(run->from == from, 1)) {
        if (__builtin_expect(start == run->end, 1)) {
            run->end = start + size;
            return;
        }
        if (start >= run->start && start + size <= run->end) return;
    }
    begin_run(call, from, start, size, writes);
}

void pgas_races_note(const char *call, uintptr_t from, const void *start, size_t size, bool writes) {
    if (size > 0) note(call, from, (uintptr_t)start, size, writes);
}

#define ACCESSES(size) \
    EXPORT(void, __tsan_read##size, void *at) { note("a load", CALLER, (uintptr_t)at, size, false); } \
    EXPORT(void, __tsan_write##size, void *at) { note("a store", CALLER, (uintptr_t)at, size, true); }
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)

EXPORT(void, __tsan_read_range, void *at, size_t size) { pgas_races_note("a load", CALLER, at, size, false); }
EXPORT(void, __tsan_write_range, void *at, size_t size) { pgas_races_note("a store", CALLER, at, size, true); }
EXPORT(void, __tsan_vptr_update, void **at, void *table) {
    if (*at != table) pgas_races_note("a store", CALLER, at, sizeof *at, true);
}
