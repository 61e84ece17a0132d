/* Small applications, each written for OpenSHMEM and, with -DUSE_MPI, for MPI. They run on any number of PEs. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef USE_MPI
#include <mpi.h>
#else
#include <shmem.h>
#endif

/* Steps are numbered from 1. `check` is given how many there have been. */
struct application {
    const char *name;
    void (*start)(void), (*step)(long number), (*check)(long steps);
};
extern const struct application transpose, bucket_sort, queues, histogram, wavefront, halo;

extern int me, pes;

/* Zeroed memory: for OpenSHMEM, symmetric. Collective. */
void *symmetric(size_t bytes);
void barrier(void);
long sum(long value);
void require(bool holds, const char *what);

static inline uint64_t next_random(uint64_t *state) {
    *state ^= *state << 13, *state ^= *state >> 7, *state ^= *state << 17;
    return *state;
}

/* A number below `bound`. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound) { return (next_random(state) >> 32) * bound >> 32; }

static inline uint64_t seed(long number) { return 0x9e3779b97f4a7c15u * (number * pes + me + 1); }

/* Flags are a cache line apart, in words. */
enum { APART = 8 };
