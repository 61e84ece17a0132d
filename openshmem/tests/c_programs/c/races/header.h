#include <shmem.h>

static long word;

static void put_to_first(void) { shmem_long_p(&word, 1, 0); }
