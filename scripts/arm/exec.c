/* Makes an emulated program start its PEs under $EMULATOR, so that the kernel needs no binfmt_misc entry. */
#include <stdlib.h>
#include <unistd.h>

int execvp(const char *file, char *const arguments[]) {
    int count = 1;
    while (arguments[count]) count++;
    char *all[count + 2];
    all[0] = getenv("EMULATOR");
    all[1] = (char *)file;
    for (int index = 1; index <= count; index++) all[index + 1] = arguments[index];
    /* This library is not for the host's loader. */
    unsetenv("LD_PRELOAD");
    return execv(all[0], all);
}
