/* The race is in a header, which has the first function of the file. */
#include "header.h"

int main(void) {
    shmem_init();
    put_to_first();
    shmem_finalize();
}
