/* Preloaded, it prints each call that changes something under $FAULT_UNDER. From the call numbered $FAULT_STEP on, $FAULT
 * says what happens: `kill` is SIGKILL, `full` is ENOSPC for all but removals, and `slow` is a pause in each pwrite. A write
 * that fails or is killed has written half of its bytes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int is(const char *fault) { return !strcmp(getenv("FAULT"), fault); }

static int is_hit(const char *call, const char *path) {
    static int steps;
    const char *under = getenv("FAULT_UNDER");
    if (strncmp(path, under, strlen(under))) return 0;
    dprintf(1, "\nstep %s %s\n", call, path);
    return __atomic_fetch_add(&steps, 1, __ATOMIC_SEQ_CST) >= atoi(getenv("FAULT_STEP"));
}

static int fails(int hit) {
    if (hit && is("kill")) kill(getpid(), SIGKILL);
    if (hit && is("full")) return errno = ENOSPC;
    return 0;
}

static int is_hit_at(const char *call, int fd) {
    char link[40], path[PATH_MAX] = "";
    sprintf(link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && is_hit(call, path);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return flags & O_CREAT && fails(is_hit("create", path)) ? -1 : REAL(open64)(path, flags, mode);
}

ssize_t pwrite64(int fd, const void *bytes, size_t len, off64_t at) {
    int hit = is_hit_at("write", fd);
    if (hit && is("slow")) usleep(200000);
    if (hit) REAL(pwrite64)(fd, bytes, len / 2, at);
    return fails(hit) ? -1 : REAL(pwrite64)(fd, bytes, len, at);
}

ssize_t write(int fd, const void *bytes, size_t len) {
    int hit = is_hit_at("write", fd);
    if (hit && (is("kill") || is("full"))) REAL(write)(fd, bytes, len / 2);
    return fails(hit) ? -1 : REAL(write)(fd, bytes, len);
}

int mkdir(const char *path, mode_t mode) { return fails(is_hit("mkdir", path)) ? -1 : REAL(mkdir)(path, mode); }
int ftruncate64(int fd, off64_t len) { return fails(is_hit_at("resize", fd)) ? -1 : REAL(ftruncate64)(fd, len); }
int fsync(int fd) { return fails(is_hit_at("sync", fd)) ? -1 : REAL(fsync)(fd); }
int rename(const char *from, const char *to) { return fails(is_hit("rename", from)) ? -1 : REAL(rename)(from, to); }

int unlinkat(int fd, const char *name, int flags) {
    fails(is_hit_at("remove", fd));
    return REAL(unlinkat)(fd, name, flags);
}
