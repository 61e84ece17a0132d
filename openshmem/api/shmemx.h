/* Extensions to OpenSHMEM. */
#ifndef PGAS_SHMEMX_H
#define PGAS_SHMEMX_H

#include "shmem.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A named part of the calling thread's run, for PGAS_PROFILE and PGAS_TRACE. Regions nest, and the name is copied. */
void shmemx_region_begin(const char *name);
void shmemx_region_end(void);

/* Between these, the check for races passes over the calling thread's accesses. They nest. */
void shmemx_allow_races_begin(void);
void shmemx_allow_races_end(void);

#ifdef __cplusplus
}
#endif

#endif
