/* The C library's functions that read and write memory for the program, and those that hand it out. */
#include "hooks.h"
#include <malloc.h>
#include <string.h>

/* The two sides of a copy need a run each. The byte before a return address is still in the call. */
#define READS(call, start, size) pgas_races_note(call, CALLER - 1, start, size, false)
#define ALSO_READS(call, start, size) pgas_races_note(call, CALLER, start, size, false)
#define WRITES(call, start, size) pgas_races_note(call, CALLER, start, size, true)

#define COPY(name) \
    WRAP(void *, name, void *to, const void *from, size_t size) { \
        READS(#name, from, size), WRITES(#name, to, size); \
        return __real_##name(to, from, size); \
    }
COPY(memcpy) COPY(memmove) COPY(mempcpy)

WRAP(void *, memset, void *to, int byte, size_t size) {
    WRITES("memset", to, size);
    return __real_memset(to, byte, size);
}

WRAP(void, bzero, void *to, size_t size) {
    WRITES("bzero", to, size);
    __real_bzero(to, size);
}

WRAP(int, memcmp, const void *left, const void *right, size_t size) {
    READS("memcmp", left, size), ALSO_READS("memcmp", right, size);
    return __real_memcmp(left, right, size);
}

WRAP(size_t, strlen, const char *text) {
    size_t length = __real_strlen(text);
    READS("strlen", text, length + 1);
    return length;
}

WRAP(char *, strcpy, char *to, const char *from) {
    size_t size = __real_strlen(from) + 1;
    READS("strcpy", from, size), WRITES("strcpy", to, size);
    return __real_strcpy(to, from);
}

WRAP(char *, strncpy, char *to, const char *from, size_t size) {
    size_t length = strnlen(from, size);
    READS("strncpy", from, length + (length < size)), WRITES("strncpy", to, size);
    return __real_strncpy(to, from, size);
}

/* How many bytes of each a comparison looks at. */
static size_t compared(const char *left, const char *right, size_t most) {
    size_t same = 0;
    while (same < most && left[same] && left[same] == right[same]) same++;
    return same + (same < most);
}

WRAP(int, strcmp, const char *left, const char *right) {
    size_t size = compared(left, right, SIZE_MAX);
    READS("strcmp", left, size), ALSO_READS("strcmp", right, size);
    return __real_strcmp(left, right);
}

WRAP(int, strncmp, const char *left, const char *right, size_t most) {
    size_t size = compared(left, right, most);
    READS("strncmp", left, size), ALSO_READS("strncmp", right, size);
    return __real_strncmp(left, right, most);
}

/* A block's earlier users may have been other threads. */
static void *fresh(void *block, size_t size) {
    if (pgas_races_on_own_data) pgas_races_on_own_data();
    if (block) pgas_races_forget(block, size);
    return block;
}

static void retire(const char *call, uintptr_t from, void *block) {
    if (!block || !pgas_races || pgas_races->whose((uintptr_t)block) == UNWATCHED) return;
    size_t size = malloc_usable_size(block);
    pgas_races_note(call, from, block, size, true);
    pgas_races_forget(block, size);
}

WRAP(void *, malloc, size_t size) { return fresh(__real_malloc(size), size); }
WRAP(void *, calloc, size_t count, size_t size) { return fresh(__real_calloc(count, size), count * size); }
WRAP(void *, aligned_alloc, size_t alignment, size_t size) { return fresh(__real_aligned_alloc(alignment, size), size); }

WRAP(int, posix_memalign, void **block, size_t alignment, size_t size) {
    int error = __real_posix_memalign(block, alignment, size);
    if (!error) fresh(*block, size);
    return error;
}

WRAP(void *, realloc, void *block, size_t size) {
    retire("realloc", CALLER, block);
    return fresh(__real_realloc(block, size), size);
}

WRAP(void, free, void *block) {
    retire("free", CALLER, block);
    __real_free(block);
}
