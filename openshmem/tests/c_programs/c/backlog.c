/* PE 1 has more output in its buffer than any pipe holds when PE 0 ends the job. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    setvbuf(stdout, malloc(8 << 20), _IOFBF, 8 << 20);
    shmem_init();
    for (int line = 0; shmem_my_pe() == 1 && line < 40000; line++) printf("%099d\n", line);
    shmem_barrier_all();
    if (shmem_my_pe() == 0) shmem_global_exit(0);
    shmem_barrier_all();
}
