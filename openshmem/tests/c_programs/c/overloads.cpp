// The library from C++.
#include <cassert>
#include <complex>
#include <iostream>
#include <pshmem.h>
#include <shmem.h>

// It is destroyed after shmem_finalize.
struct Block {
    double *data = nullptr;
    ~Block() { shmem_free(data); }
} block;

template <typename T> struct Counter { static T value; };
template <typename T> T Counter<T>::value;

template <typename T> void count(shmem_ctx_t ctx) {
    shmem_fadd(&Counter<T>::value, 1, 0);
    shmem_atomic_add(ctx, &Counter<T>::value, 1, 0);
    shmem_ctx_quiet(ctx);
    shmem_sync(SHMEM_TEAM_WORLD);
    assert(shmem_g(&Counter<T>::value, 0) == T(2 * shmem_n_pes()));
}

// Each PE gives 1 + i, whose small powers are exact.
template <typename T> void combine() {
    typedef std::complex<T> Complex;
    static Complex source, dest;
    const Complex one(1, 1);
    Complex power = 1;
    for (int pe = 0; pe < shmem_n_pes(); pe++) power *= one;
    source = one;
    shmem_sum_reduce(SHMEM_TEAM_WORLD, &dest, &source, 1);
    assert(dest == one * T(shmem_n_pes()));
    shmem_prod_reduce(SHMEM_TEAM_WORLD, &dest, &source, 1);
    assert(dest == power);
    shmem_sum_inscan(SHMEM_TEAM_WORLD, &dest, &source, 1);
    assert(dest == one * T(shmem_my_pe() + 1));
    shmem_sum_exscan(SHMEM_TEAM_WORLD, &dest, &source, 1);
    assert(dest == one * T(shmem_my_pe()));
}

void combine_by_typed_names() {
    static std::complex<double> wide(1, 2), work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
    static std::complex<float> narrow(3, 4);
    static long sync[SHMEM_REDUCE_SYNC_SIZE];
    int pes = shmem_n_pes();
    shmem_complexd_sum_to_all(&wide, &wide, 1, 0, 0, pes, work, sync);
    shmem_complexf_sum_reduce(SHMEM_TEAM_WORLD, &narrow, &narrow, 1);
    pshmem_complexf_sum_reduce(SHMEM_TEAM_WORLD, &narrow, &narrow, 1);
    assert(wide == std::complex<double>(pes, 2 * pes) && narrow == std::complex<float>(3 * pes * pes, 4 * pes * pes));
    assert(shmem_complexd_sum_reduce(SHMEM_TEAM_WORLD, nullptr, nullptr, 0) == 0);
    // A typed name still stands for one function.
    auto routine = shmem_complexd_sum_reduce;
    assert(routine(SHMEM_TEAM_WORLD, nullptr, nullptr, 0) == 0);
}

int main() {
    static long word;
    static uint64_t flag;
    static std::complex<double> number;
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes(), right = (me + 1) % pes;
    count<int>(SHMEM_CTX_DEFAULT), count<size_t>(SHMEM_CTX_DEFAULT), count<long long>(SHMEM_CTX_DEFAULT);

    block.data = static_cast<double *>(shmem_calloc(2, sizeof(double)));
    shmem_p(block.data, 1.5, right), shmem_fence(), shmem_signal_add(SHMEM_CTX_DEFAULT, &flag, 1, right);
    shmem_wait_until(&flag, SHMEM_CMP_EQ, 1);
    shmem_sum_reduce(SHMEM_TEAM_WORLD, block.data + 1, block.data, 1);
    assert(block.data[1] == 1.5 * pes && shmem_swap(&word, 4, right) == 0);
    shmem_wait_until(&word, SHMEM_CMP_EQ, 4);

    number = {1, 2};
    auto *as_c = reinterpret_cast<double _Complex *>(&number);
    shmem_sum_reduce(SHMEM_TEAM_WORLD, as_c, as_c, 1);
    assert(number == std::complex<double>(pes, 2 * pes));
    combine<float>(), combine<double>(), combine_by_typed_names();
    shmem_finalize();
    if (me == 0) std::cout << "verified" << std::endl;
}
