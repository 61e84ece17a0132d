/* OpenSHMEM 1.5 on the pgas runtime, with the deprecated routines and the additions of 1.6. */
#ifndef PGAS_SHMEM_H
#define PGAS_SHMEM_H

#include <stddef.h>
#include <stdint.h>

#define SHMEM_MAJOR_VERSION 1
#define SHMEM_MINOR_VERSION 5
#define SHMEM_MAX_NAME_LEN 64
#define SHMEM_VENDOR_STRING "pgas @VERSION@"

#define SHMEM_THREAD_SINGLE 0
#define SHMEM_THREAD_FUNNELED 1
#define SHMEM_THREAD_SERIALIZED 2
#define SHMEM_THREAD_MULTIPLE 3

#define SHMEM_CMP_EQ 1
#define SHMEM_CMP_NE 2
#define SHMEM_CMP_GT 3
#define SHMEM_CMP_GE 4
#define SHMEM_CMP_LT 5
#define SHMEM_CMP_LE 6

#define SHMEM_SIGNAL_SET 1
#define SHMEM_SIGNAL_ADD 2

#define SHMEM_MALLOC_ATOMICS_REMOTE 1L
#define SHMEM_MALLOC_SIGNAL_REMOTE 2L

#ifdef __cplusplus
#define PGAS_SHMEM_HANDLE(type, number) (reinterpret_cast<type>(number))
#else
#define PGAS_SHMEM_HANDLE(type, number) ((type)number)
#endif

typedef struct pgas_shmem_team *shmem_team_t;
#define SHMEM_TEAM_INVALID PGAS_SHMEM_HANDLE(shmem_team_t, 0L)
#define SHMEM_TEAM_WORLD PGAS_SHMEM_HANDLE(shmem_team_t, 1L)
#define SHMEM_TEAM_SHARED PGAS_SHMEM_HANDLE(shmem_team_t, 2L)

typedef struct {
    int num_contexts;
} shmem_team_config_t;
#define SHMEM_TEAM_NUM_CONTEXTS 1L

typedef struct pgas_shmem_context *shmem_ctx_t;
#define SHMEM_CTX_INVALID PGAS_SHMEM_HANDLE(shmem_ctx_t, 0L)
#define SHMEM_CTX_DEFAULT PGAS_SHMEM_HANDLE(shmem_ctx_t, 1L)
#define SHMEM_CTX_SERIALIZED 1L
#define SHMEM_CTX_PRIVATE 2L
#define SHMEM_CTX_NOSTORE 4L

typedef struct {
    size_t total_ops;
} shmem_ctx_session_config_t;
#define SHMEM_CTX_SESSION_TOTAL_OPS 1L
#define SHMEM_CTX_SESSION_BATCH 1L

/* Deprecated: the work arrays of collectives on active sets. */
#define SHMEM_SYNC_VALUE 0L
#define SHMEM_SYNC_SIZE 16
#define SHMEM_ALLTOALL_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_ALLTOALLS_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_BARRIER_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_BCAST_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_COLLECT_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_REDUCE_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_REDUCE_MIN_WRKDATA_SIZE 16

/* Deprecated: the old names of constants. */
#define _SHMEM_MAJOR_VERSION SHMEM_MAJOR_VERSION
#define _SHMEM_MINOR_VERSION SHMEM_MINOR_VERSION
#define _SHMEM_MAX_NAME_LEN SHMEM_MAX_NAME_LEN
#define _SHMEM_VENDOR_STRING SHMEM_VENDOR_STRING
#define _SHMEM_CMP_EQ SHMEM_CMP_EQ
#define _SHMEM_CMP_NE SHMEM_CMP_NE
#define _SHMEM_CMP_GT SHMEM_CMP_GT
#define _SHMEM_CMP_GE SHMEM_CMP_GE
#define _SHMEM_CMP_LT SHMEM_CMP_LT
#define _SHMEM_CMP_LE SHMEM_CMP_LE
#define _SHMEM_SYNC_VALUE SHMEM_SYNC_VALUE
#define _SHMEM_BARRIER_SYNC_SIZE SHMEM_BARRIER_SYNC_SIZE
#define _SHMEM_BCAST_SYNC_SIZE SHMEM_BCAST_SYNC_SIZE
#define _SHMEM_COLLECT_SYNC_SIZE SHMEM_COLLECT_SYNC_SIZE
#define _SHMEM_REDUCE_SYNC_SIZE SHMEM_REDUCE_SYNC_SIZE
#define _SHMEM_REDUCE_MIN_WRKDATA_SIZE SHMEM_REDUCE_MIN_WRKDATA_SIZE

#ifdef __GNUC__
#define PGAS_SHMEM_NORETURN __attribute__((__noreturn__))
/* The compiler has complex types and long long, whichever standard the program asks for. */
#define PGAS_SHMEM_EXTENSION __extension__
#else
#define PGAS_SHMEM_NORETURN
#define PGAS_SHMEM_EXTENSION
#endif

/* A wrapper is inlined without optimisation too, so that tools see the line that calls it. */
#if defined __GNUC__ && !defined __OPTIMIZE__
#define PGAS_SHMEM_INLINE inline __attribute__((__always_inline__))
#else
#define PGAS_SHMEM_INLINE inline
#endif

#ifdef __cplusplus
extern "C" {
#endif
@DECLARATIONS@
#ifdef __cplusplus
}

extern "C++" {
#include <complex>

/* The routines on complex numbers also take std::complex, which has the same layout. Only the types of
   their arguments lead to these overloads, so that each typed name by itself still stands for one function. */
@COMPLEX@
/* The generic forms, as overloads. */
PGAS_SHMEM_INLINE int shmem_sync(shmem_team_t team) { return shmem_team_sync(team); }
PGAS_SHMEM_INLINE void shmem_signal_set(shmem_ctx_t ctx, uint64_t *sig_addr, uint64_t signal, int pe) { shmem_ctx_signal_set(ctx, sig_addr, signal, pe); }
PGAS_SHMEM_INLINE void shmem_signal_add(shmem_ctx_t ctx, uint64_t *sig_addr, uint64_t signal, int pe) { shmem_ctx_signal_add(ctx, sig_addr, signal, pe); }
@OVERLOADS@}

#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L

/* The generic forms. They choose by the first argument, or by the second if the first is a context or a team. */
#define PGAS_SHMEM_FIRST(first, ...) (first)
#define PGAS_SHMEM_SECOND(first, second, ...) (second)
#define PGAS_SHMEM_IF(type, yes, no, ...) _Generic(PGAS_SHMEM_FIRST(__VA_ARGS__, 0), type: yes, default: no)
#define PGAS_SHMEM_ELEMENT(...) \
    *_Generic(PGAS_SHMEM_FIRST(__VA_ARGS__), shmem_ctx_t: PGAS_SHMEM_SECOND(__VA_ARGS__, 0), \
              shmem_team_t: PGAS_SHMEM_SECOND(__VA_ARGS__, 0), default: PGAS_SHMEM_FIRST(__VA_ARGS__))

#define shmem_sync(...) PGAS_SHMEM_IF(shmem_team_t, shmem_team_sync, shmem_sync, __VA_ARGS__)(__VA_ARGS__)
#define shmem_signal_set(...) PGAS_SHMEM_IF(shmem_ctx_t, shmem_ctx_signal_set, shmem_signal_set, __VA_ARGS__)(__VA_ARGS__)
#define shmem_signal_add(...) PGAS_SHMEM_IF(shmem_ctx_t, shmem_ctx_signal_add, shmem_signal_add, __VA_ARGS__)(__VA_ARGS__)
@GENERICS@
#endif
#endif
