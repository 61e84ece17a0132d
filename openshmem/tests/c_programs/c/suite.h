/* What the families of tests share. The lists of types follow the specification's tables, and not the library's. */
#include <complex.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int me, pes, left, right;
extern shmem_ctx_t ctx;

/* Symmetric memory: once from the heap, and once static. */
enum { ARENA = 4 << 20 };
extern char *arena;
#define AT(type, offset) ((type *)(arena + (offset)))
/* Waits for all, zeroes the first `bytes` of the arena, and waits again. */
void fresh(size_t bytes);

_Noreturn void failed(const char *file, int line, const char *function, const char *condition);
#define CHECK(condition) ((condition) ? (void)0 : failed(__FILE__, __LINE__, __func__, #condition))
#define FOR(i, n) for (int i = 0; i < (int)(n); i++)

/* The four forms of a routine. */
#define TYPED(name, routine, ...) shmem_##name##_##routine(__VA_ARGS__)
#define TYPED_ON_CONTEXT(name, routine, ...) shmem_ctx_##name##_##routine(ctx, __VA_ARGS__)
#define GENERIC(name, routine, ...) shmem_##routine(__VA_ARGS__)
#define GENERIC_ON_CONTEXT(name, routine, ...) shmem_##routine(ctx, __VA_ARGS__)

#define BITWISE_AMO_TYPES(X) X(uint, unsigned) X(ulong, unsigned long) X(ulonglong, unsigned long long) \
    X(int32, int32_t) X(int64, int64_t) X(uint32, uint32_t) X(uint64, uint64_t)
#define OLD_AMO_TYPES(X) X(int, int) X(long, long) X(longlong, long long)
#define AMO_TYPES(X) OLD_AMO_TYPES(X) BITWISE_AMO_TYPES(X) X(size, size_t) X(ptrdiff, ptrdiff_t)
#define FLOAT_TYPES(X) X(float, float) X(double, double)
#define NARROW_BIT_TYPES(X) X(uchar, unsigned char) X(ushort, unsigned short) \
    X(int8, int8_t) X(int16, int16_t) X(uint8, uint8_t) X(uint16, uint16_t)
#define RMA_TYPES(X) AMO_TYPES(X) FLOAT_TYPES(X) NARROW_BIT_TYPES(X) \
    X(char, char) X(schar, signed char) X(short, short) X(longdouble, long double)

void transfers(void), atomics(void), waits(void), collectives(void), reductions(void), teams(void), memory(void),
    threads(void);
