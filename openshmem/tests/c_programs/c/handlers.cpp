// Uses the library in each kind of exit handler that can be set up before shmem_init. The argument says which of them
// finalises: "atexit", "object", "destructor" or none. With "global", PE 0 calls shmem_global_exit instead.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <shmem.h>

static const char *chosen;
static int arrived;

static void handler(const char *name) {
    int is_initialized;
    shmem_query_initialized(&is_initialized);
    if (is_initialized) {
        shmem_int_atomic_inc(&arrived, 0);
        shmem_barrier_all();
    }
    if (shmem_my_pe() == 0) std::printf("%s %d\n", name, arrived);
    if (is_initialized) shmem_barrier_all();
    if (std::strcmp(name, chosen) == 0) shmem_finalize();
}

static struct Object {
    ~Object() { handler("object"); }
} object;

__attribute__((destructor)) static void destructor() { handler("destructor"); }

int main(int, char **argv) {
    chosen = argv[1];
    std::atexit([] { handler("atexit"); });
    shmem_init();
    if (std::strcmp(chosen, "global") == 0) {
        if (shmem_my_pe() == 0) shmem_global_exit(0);
        shmem_barrier_all();
    }
}
