/* Makes an emulated program start its PEs under $EMULATOR, so that the kernel needs no binfmt_misc entry. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int execvp(const char *file, char *const arguments[]) {
    int count = 1;
    while (arguments[count]) count++;
    char *all[count + 2];
    /* A bare name is one of the host's own commands. */
    all[0] = strchr(file, '/') ? getenv("EMULATOR") : "/usr/bin/env";
    all[1] = (char *)file;
    for (int index = 1; index <= count; index++) all[index + 1] = arguments[index];
    /* This library is not for the host's loader. */
    unsetenv("LD_PRELOAD");
    return execv(all[0], all);
}
