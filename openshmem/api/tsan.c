/* oshcc links this with -fsanitize=thread. ThreadSanitizer cannot see the locks and atomics of libraries that were built
   without it, and would report races between their calls to malloc, memcpy and close. */
__attribute__((weak, visibility("default"))) const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libshmem.so\n"
           "race:libfabric.so\n"
           "race:libpmix.so\n"
           "race:libevent_core\n"
           "deadlock:libfabric.so\n"
           "deadlock:libpmix.so\n";
}
