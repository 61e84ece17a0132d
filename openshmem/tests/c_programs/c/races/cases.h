/* Each case is a program for three PEs that has one race, or none if it is `fixed`. */
#include <shmem.h>
#include <shmemx.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern bool fixed;
extern int me;
/* They are zero when a case begins. */
extern long x[4], y[4], flag, lock;
extern uint64_t signal_word;

void mark(const char *file, int line);
void use(long value);
/* Runs a case. Its report must have the words `advice`. */
void run(const char *name, void (*body)(void), const char *advice);

/* One of the two sides of the race. It must be on one line. */
#define RACY(...) (mark(__FILE__, __LINE__), __VA_ARGS__)
#define RUN(name, advice) run(#name, name, advice)

void pair_cases(void), order_cases(void), atomic_cases(void), collective_cases(void), thread_cases(void);
