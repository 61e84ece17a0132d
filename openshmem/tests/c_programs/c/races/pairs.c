/* Every pair of kinds of access to PE 1's memory, and every use of the buffer of a non-blocking routine. */
#include "cases.h"

static void load(long *own) { RACY(use(x[2])); }
static void store(long *own) { RACY(x[2] = 1); }
static void copy_out(long *own) { RACY(memcpy(own, x, sizeof x)); }
static void copy_in(long *own) { RACY(memmove(x, own, sizeof x)); }
static void clear(long *own) { RACY(memset(x, 0, sizeof x)); }
static void put(long *own) { RACY(shmem_long_put(x, own, 3, 1)); }
static void p(long *own) { RACY(shmem_p(&x[2], 1, 1)); }
static void iput(long *own) { RACY(shmem_long_iput(x, own, 2, 1, 2, 1)); }
static void put_nbi(long *own) { RACY(shmem_putmem_nbi(&x[2], own, 1, 1)); }
static void put_signal(long *own) { RACY(shmem_put_signal(x, own, 4, &signal_word, 1, SHMEM_SIGNAL_ADD, 1)); }
static void get(long *own) { RACY(shmem_long_get(own, &x[1], 2, 1)); }
static void g(long *own) { RACY(use(shmem_g(&x[2], 1))); }
static void iget(long *own) { RACY(shmem_long_iget(own, x, 1, 2, 2, 1)); }
static void get_nbi(long *own) { RACY(shmem_get_nbi(own, x, 4, 1)); }
static void set(long *own) { RACY(shmem_atomic_set(&x[2], 1, 1)); }
static void fetch_add(long *own) { RACY(use(shmem_atomic_fetch_add(&x[2], 0, 1))); }
static void fetch(long *own) { RACY(use(shmem_atomic_fetch(&x[2], 1))); }

enum { WRITES = 1, PLAIN = 2, ATOMIC = 4 };
#define KIND(name, traits) {#name, name, traits}
static const struct kind { const char *name; void (*access)(long *); int traits; } kinds[] = {
    KIND(load, PLAIN), KIND(store, PLAIN | WRITES), KIND(copy_out, PLAIN), KIND(copy_in, PLAIN | WRITES),
    KIND(clear, PLAIN | WRITES), KIND(put, WRITES), KIND(p, WRITES), KIND(iput, WRITES), KIND(put_nbi, WRITES),
    KIND(put_signal, WRITES), KIND(get, 0), KIND(g, 0), KIND(iget, 0), KIND(get_nbi, 0), KIND(set, ATOMIC | WRITES),
    KIND(fetch_add, ATOMIC | WRITES), KIND(fetch, ATOMIC),
}, *first, *second;

static void pair(void) {
    long own[4] = {0};
    if (me == (first->traits & PLAIN ? 1 : 0)) first->access(own);
    if (fixed) shmem_barrier_all();
    if (me == (second->traits & PLAIN ? 1 : 2)) second->access(own);
    shmem_quiet();
}

static void interleaved_strides(void) {
    if (me == 0) RACY(shmem_long_iput(x, y, 2, 1, 2, 1));
    if (me == 2) RACY(shmem_long_iput(&x[fixed], y, 2, 1, 2, 1));
}

static void neighbouring_bytes(void) {
    if (me == 0) RACY(shmem_putmem(x, "abc", 3, 1));
    if (me == 1) RACY(((char *)x)[2 + fixed] = 1);
}

static void block_of_the_heap(void) {
    long *block = shmem_calloc(100, sizeof *block);
    if (me == 0) RACY(shmem_p(&block[50], 1, 2));
    if (me == 2) for (int n = 0; n < 100; n += 1 + 2 * fixed) RACY(use(block[n]));
    shmem_free(block);
}

static void source_on_the_stack(void) {
    long source = 1;
    RACY(shmem_put_nbi(&x[me], &source, 1, 1));
    if (fixed) shmem_quiet();
    RACY(*(volatile long *)&source = 2);
    shmem_quiet();
}

static void source_that_is_freed(void) {
    long *source = calloc(1, sizeof *source);
    RACY(shmem_put_nbi(&x[me], source, 1, 1));
    if (fixed) shmem_quiet();
    RACY(free(source));
}

static void destination_from_malloc(void) {
    long *into = malloc(sizeof *into);
    RACY(shmem_get_nbi(into, x, 1, 1));
    if (fixed) shmem_quiet();
    else shmem_fence();
    RACY(use(*into));
    shmem_quiet();
    free(into);
}

static void destination_used_twice(void) {
    RACY(shmem_get_nbi(y, x, 1, 1));
    if (fixed) shmem_quiet();
    RACY(shmem_get(y, x, 1, 2));
}

static void destination_sent_on(void) {
    RACY(shmem_get_nbi(y, x, 1, 1));
    if (fixed) shmem_quiet();
    RACY(shmem_put(&x[1], y, 1, (me + 1) % 3));
}

static void fetched_value(void) {
    long old;
    RACY(shmem_atomic_fetch_add_nbi(&old, x, 1, 1));
    if (fixed) shmem_quiet();
    RACY(use(old));
    shmem_quiet();
}

static void source_that_another_pe_writes(void) {
    if (me == 0) RACY(shmem_put(y, x, 1, 1));
    if (fixed) shmem_sync_all();
    if (me == 2) RACY(shmem_p(x, 1, 0));
}

static void blocking_routines_free_their_buffers(void) {
    long buffer = 1;
    shmem_put(&x[me], &buffer, 1, 1);
    shmem_get(&buffer, y, 1, 2);
    shmem_put_nbi(&x[me], &buffer, 1, 2);
    use(buffer);
    shmem_quiet();
}

static void intended(void) {
    if (me == 0) RACY(shmem_p(x, 1, 1));
    if (fixed) shmemx_allow_races_begin();
    if (me == 1) RACY(use(x[0]));
    if (fixed) shmemx_allow_races_end();
}

void pair_cases(void) {
    const struct kind *end = kinds + sizeof kinds / sizeof *kinds;
    for (first = kinds; first < end; first++)
        for (second = first; second < end; second++) {
            static char name[40];
            int either = first->traits | second->traits, both = first->traits & second->traits;
            sprintf(name, "%s and %s", first->name, second->name);
            run(name, pair, either & WRITES && !(both & (PLAIN | ATOMIC)) ? "`x`, on PE 1" : NULL);
        }
    RUN(interleaved_strides, "Nothing orders them");
    RUN(neighbouring_bytes, "bytes 2 to 2 of `x`");
    RUN(block_of_the_heap, "bytes 400 to 407 of the block from shmem_calloc at ");
    RUN(source_on_the_stack, "still uses its buffer: call shmem_quiet between them");
    RUN(source_that_is_freed, "free at ");
    RUN(destination_from_malloc, "private buffer");
    RUN(destination_used_twice, "still uses its buffer");
    RUN(destination_sent_on, "still uses its buffer");
    RUN(fetched_value, "still uses its buffer");
    RUN(source_that_another_pe_writes, "which reads it");
    RUN(blocking_routines_free_their_buffers, NULL);
    RUN(intended, "a load at ");
}
