/* PE 1 is late for a barrier and for a signal. The test finds lines by their comments. It is C and C++. */
#include <shmemx.h>
#include <stdlib.h>
#include <unistd.h>

static long data[100], flag;

int main(int argc, char **argv) {
    shmem_pcontrol(0);
    shmem_init();
    int me = shmem_my_pe(), next = (me + 1) % shmem_n_pes();
    if (me == 2) usleep(900000);
    shmem_barrier_all(); /* unseen */
    shmem_pcontrol(1);
    shmemx_region_begin("exchange");
    for (int n = 0; n < 7; n++) shmem_put(data, data, 100, next); /* put */
    if (me == 1) usleep(600000);
    shmem_barrier_all(); /* barrier */
    shmemx_region_end();
    if (me == 1) {
        usleep(300000);
        shmem_long_p(&flag, 1, 0);
        shmem_long_p(&flag, 1, 2);
    } else {
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1); /* wait */
    }
    if (argc > 1 && me == 2) shmem_global_exit(atoi(argv[1]));
    shmem_finalize();
}
