/* The profiling interface: every routine again, with a `p` before its name. A profiler defines the routines that it
 * wants to see, and calls these. The generic forms call the typed routines, and no routine calls another. */
#ifndef PGAS_PSHMEM_H
#define PGAS_PSHMEM_H

#include "shmem.h"

#ifdef __cplusplus
extern "C" {
#endif
@DECLARATIONS@
#ifdef __cplusplus
}

extern "C++" {
@COMPLEX@}
#endif
#endif
