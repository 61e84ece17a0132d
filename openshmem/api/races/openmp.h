/* OpenMP, as GCC's libgomp implements it. */
#include "hooks.h"

struct region {
    /* libgomp looks for a region's reductions in the first word of its data. */
    void *reductions;
    void (*run)(void *);
    void *data, *master;
    /* Keys. Barriers take two in turn, so that a fast thread's next release does not reach a slow one. */
    char start, barriers[2], ordered;
};

/* The task that a thread is in, which may be the implicit one of its region. */
struct task {
    struct region *region;
    /* The keys to which its children release when they end, and to which all tasks of its innermost group do. */
    char *children, *group;
    /* Which barrier key is next. */
    int phase;
    bool is_final;
};

#pragma GCC visibility push(hidden)
extern __thread struct task *pgas_races_task;
/* Two keys that no other task is likely to have. */
char *pgas_races_new_keys(void);
#pragma GCC visibility pop
