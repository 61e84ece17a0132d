/* Gives each pair of PEs a clock of its own: minutes apart, drifting by a part in a thousand, and wobbling by 0.2 ms. */
#define _GNU_SOURCE
#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int node;

__attribute__((constructor)) static void find_node(void) { node = getenv("PMI_RANK") ? atoi(getenv("PMI_RANK")) / 2 : 0; }

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC_RAW) {
        long now = time->tv_sec * 1000000000L + time->tv_nsec;
        now += (node + 1) % 3 * 200000000000L + now / 1000 * node + (long)(2e5 * sin(1e-8 * node * now));
        *time = (struct timespec){now / 1000000000, now % 1000000000};
    }
    return status;
}
