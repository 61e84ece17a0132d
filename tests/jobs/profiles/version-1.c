/* It wrote version-1.pftrace, built with `oshcc -gdwarf-4`, on 3 PEs and 2 nodes. That file must stay as it is. */
#include <shmemx.h>
#include <unistd.h>

static char data[3000];

#line 1 "<img src=x onerror='alert(1)'>.c"
int main(void) {
    shmem_init();
    int me = shmem_my_pe();
    shmemx_region_begin("</td><script>alert(\"&amp;\")</script>");
    shmem_putmem(data, data, 1000 * (me + 1), (me + 1) % 3);
    if (me == 1) usleep(300000);
    shmem_barrier_all();
    shmemx_region_end();
    shmem_finalize();
}
