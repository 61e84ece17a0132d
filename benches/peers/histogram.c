/* bale's histo by MPI_Alltoallv, on the indices and the table of examples/histogram.rs.
 *
 *     histogram INDICES_PER_PE WORDS_PER_PE BUFFER_BYTES_PER_PEER
 *
 * The buffer memory is half for sending and half for receiving. A round fills the buckets until one is full. The counts
 * also say whether their sender has more to do, so a round takes two collectives. A rank's own bucket is not copied.
 * With -DLOOK_AHEAD=N it prefetches the table's word for the update that is N ahead, into the second cache.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PASSES = 5 };

struct place { uint32_t pe, offset; };

static int me, pes;

static void count(uint64_t *restrict table, const uint32_t *restrict offsets, int n) {
    int i = 0;
#ifdef LOOK_AHEAD
    for (int k = 0; k < n && k < LOOK_AHEAD; k++) __builtin_prefetch(&table[offsets[k]], 0, 2);
    for (; i + LOOK_AHEAD < n; i++) {
        __builtin_prefetch(&table[offsets[i + LOOK_AHEAD]], 0, 2);
        table[offsets[i]]++;
    }
#endif
    for (; i < n; i++) table[offsets[i]]++;
}

static void histo(uint64_t *table, const struct place *places, size_t n, int room, uint32_t *out, uint32_t *in) {
    int starts[pes], sent[pes], received[pes], told[pes], heard[pes];
    uint32_t *next[pes], *end[pes];
    for (int pe = 0; pe < pes; pe++) starts[pe] = pe * room, end[pe] = out + starts[pe] + room;

    size_t done = 0;
    for (int more = 1; more;) {
        for (int pe = 0; pe < pes; pe++) next[pe] = out + starts[pe];
        while (done < n) {
            struct place place = places[done++];
            *next[place.pe]++ = place.offset;
            if (next[place.pe] == end[place.pe]) break;
        }
        for (int pe = 0; pe < pes; pe++) {
            sent[pe] = next[pe] - out - starts[pe];
            told[pe] = 2 * sent[pe] + (done < n);
        }
        count(table, out + starts[me], sent[me]);

        MPI_Alltoall(told, 1, MPI_INT, heard, 1, MPI_INT, MPI_COMM_WORLD);
        more = 0;
        for (int pe = 0; pe < pes; pe++) received[pe] = heard[pe] / 2, more |= heard[pe] % 2;
        sent[me] = received[me] = 0;
        MPI_Alltoallv(out, sent, starts, MPI_UINT32_T, in, received, starts, MPI_UINT32_T, MPI_COMM_WORLD);
        for (int pe = 0; pe < pes; pe++) count(table, in + starts[pe], received[pe]);
    }
}

static void require(int holds, const char *complaint) {
    if (holds) return;
    fprintf(stderr, "%s\n", complaint);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The next index of a rank's stream. */
static uint64_t draw(uint64_t *state, size_t words) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned __int128)*state * (words * pes) >> 64;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    require(argc == 4 && atol(argv[1]) > 0 && atol(argv[2]) > 0 && atoi(argv[3]) >= 8,
            "usage: histogram INDICES_PER_PE WORDS_PER_PE BUFFER_BYTES_PER_PEER");
    size_t n = atol(argv[1]), words = atol(argv[2]);
    int room = atoi(argv[3]) / 2 / sizeof(uint32_t);

    uint64_t *table = calloc(words, sizeof *table), state = me;
    struct place *places = calloc(n, sizeof *places);
    uint32_t *out = calloc((size_t)pes * room, sizeof *out), *in = calloc((size_t)pes * room, sizeof *in);
    require(table && places && out && in, "out of memory");
    for (size_t i = 0; i < n; i++) {
        uint64_t index = draw(&state, words);
        places[i] = (struct place){index % pes, index / pes};
    }

    double best = 0;
    for (int pass = 0; pass < PASSES; pass++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        histo(table, places, n, room, out, in);
        MPI_Barrier(MPI_COMM_WORLD);
        double rate = n / (MPI_Wtime() - start);
        MPI_Allreduce(MPI_IN_PLACE, &rate, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
        if (rate > best) best = rate;
    }

    /* Replaying every rank's stream must leave zeros. */
    for (int pe = 0; pe < pes; pe++) {
        state = pe;
        for (size_t i = 0; i < n; i++) {
            uint64_t index = draw(&state, words);
            if (index % pes == (uint64_t)me) table[index / pes] -= PASSES;
        }
    }
    for (size_t i = 0; i < words; i++) require(table[i] == 0, "wrong result");
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 0) printf("histo, aggregated %.2f million a second for each PE\nverified\n", best / 1e6);
    /* MPICH over TCP can hang in MPI_Finalize, so no rank starts that while another may still be in the barrier. */
    usleep(100000);
    return MPI_Finalize();
}
