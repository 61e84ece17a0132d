// A std::thread gets into a vector that the main thread reads, with or without waiting for it.
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <shmem.h>
#include <thread>
#include <vector>

static long source[8];
#define MARK(fixed) ((fixed) || std::printf("vector|at|threads.cpp:%d\n", __LINE__))

int main(int count, char **) {
    int level;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level);
    const bool fixed = count > 1;
    std::vector<long> into(8);
    std::mutex mutex;
    std::condition_variable changed;
    bool is_there = false;
    std::thread getter([&] {
        MARK(fixed), shmem_get(into.data(), source, 8, 0);
        std::lock_guard<std::mutex> guard(mutex);
        is_there = true;
        changed.notify_one();
    });
    if (fixed) {
        std::unique_lock<std::mutex> guard(mutex);
        changed.wait(guard, [&] { return is_there; });
    }
    const long seen = (MARK(fixed), into[5]);
    getter.join();
    into.assign(100, seen);
    shmem_finalize();
    std::puts("finished");
}
