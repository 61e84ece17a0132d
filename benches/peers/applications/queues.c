/* A gather of random words of a cyclic table, through buffered queues. Questions and answers fill a buffer for each PE.
 * A full one is put, with a fence and a flag, and a PE polls those flags whenever it has to wait. */
#include "application.h"

enum { WORDS = 100000, WANTED = 200000, CAPACITY = 1024 };
enum kind { QUESTIONS, ANSWERS, KINDS };
struct buffer {
    long count;
    struct { long slot, value; } items[CAPACITY];
};
static struct buffer *outgoing, *incoming;
static long table[WORDS], *found, answered;
static struct { int pe, offset; } *wanted;
#define AT(kind, pe) ((kind) * pes + (pe))
#define SIZE(buffer) (sizeof(long) + (buffer)->count * sizeof *(buffer)->items)

#ifdef USE_MPI
static MPI_Request *sends, *receives, ending;
static bool is_complete(MPI_Request *request) {
    int flag;
    MPI_Test(request, &flag, MPI_STATUS_IGNORE);
    return flag;
}
/* The buffer that is being sent is not the one that is being filled. */
static struct buffer *leaving;
static bool has_room(enum kind kind, int pe) { return is_complete(sends + AT(kind, pe)); }
static void transmit(enum kind kind, int pe) {
    struct buffer *buffer = outgoing + AT(kind, pe);
    void *copy = memcpy(leaving + AT(kind, pe), buffer, SIZE(buffer));
    MPI_Isend(copy, SIZE(buffer), MPI_BYTE, pe, 10 + kind, MPI_COMM_WORLD, sends + AT(kind, pe));
}
static bool has_arrived(enum kind kind, int pe) { return is_complete(receives + AT(kind, pe)); }
static void release(enum kind kind, int pe) {
    MPI_Irecv(incoming + AT(kind, pe), sizeof *incoming, MPI_BYTE, pe, 10 + kind, MPI_COMM_WORLD, receives + AT(kind, pe));
}
static void say_finished(void) { MPI_Ibarrier(MPI_COMM_WORLD, &ending); }
static bool have_all_finished(long number) { return is_complete(&ending); }
static void start_queues(void) {
    leaving = calloc(KINDS * pes, sizeof *leaving);
    sends = calloc(2 * KINDS * pes, sizeof *sends), receives = sends + KINDS * pes;
    for (int i = 0; i < KINDS * pes; i++) sends[i] = MPI_REQUEST_NULL, release(i / pes, i % pes);
}
static void stop_queues(void) {
    for (int i = 0; i < KINDS * pes; i++) MPI_Cancel(receives + i);
    MPI_Waitall(2 * KINDS * pes, sends, MPI_STATUSES_IGNORE);
}
#else
static long *arrived, *freed, *finished, *sent, *taken;
static bool has_room(enum kind kind, int pe) { return shmem_long_test(freed + APART * AT(kind, pe), SHMEM_CMP_GE, sent[AT(kind, pe)]); }
static void transmit(enum kind kind, int pe) {
    shmem_putmem(incoming + AT(kind, me), outgoing + AT(kind, pe), SIZE(outgoing + AT(kind, pe)), pe);
    shmem_fence();
    shmem_long_p(arrived + APART * AT(kind, me), ++sent[AT(kind, pe)], pe);
}
static bool has_arrived(enum kind kind, int pe) { return shmem_long_test(arrived + APART * AT(kind, pe), SHMEM_CMP_GT, taken[AT(kind, pe)]); }
static void release(enum kind kind, int pe) { shmem_long_p(freed + APART * AT(kind, me), ++taken[AT(kind, pe)], pe); }
static void say_finished(void) {
    for (int pe = 0; pe < pes; pe++) shmem_long_atomic_inc(finished, pe);
}
static bool have_all_finished(long number) { return shmem_long_test(finished, SHMEM_CMP_GE, number * pes); }
static void start_queues(void) {
    arrived = symmetric(APART * KINDS * pes * sizeof(long)), freed = symmetric(APART * KINDS * pes * sizeof(long));
    finished = symmetric(sizeof(long));
    sent = calloc(2 * KINDS * pes, sizeof(long)), taken = sent + KINDS * pes;
}
static void stop_queues(void) {}
#endif

static void serve(void) {
    for (int pe = 0; pe < pes; pe++) {
        if (has_arrived(ANSWERS, pe)) {
            struct buffer *answers = incoming + AT(ANSWERS, pe);
            for (long k = 0; k < answers->count; k++) found[answers->items[k].slot] = answers->items[k].value;
            answered += answers->count;
            release(ANSWERS, pe);
        }
        if (has_arrived(QUESTIONS, pe) && has_room(ANSWERS, pe)) {
            struct buffer *questions = incoming + AT(QUESTIONS, pe), *answers = outgoing + AT(ANSWERS, pe);
            answers->count = questions->count;
            for (long k = 0; k < answers->count; k++)
                answers->items[k].slot = questions->items[k].slot, answers->items[k].value = table[questions->items[k].value];
            transmit(ANSWERS, pe), release(QUESTIONS, pe);
        }
    }
}

static void ask(int pe) {
    do serve();
    while (!has_room(QUESTIONS, pe));
    transmit(QUESTIONS, pe);
    outgoing[AT(QUESTIONS, pe)].count = 0;
}

static void start(void) {
    uint64_t state = seed(0);
    outgoing = calloc(KINDS * pes, sizeof *outgoing), incoming = symmetric(KINDS * pes * sizeof *incoming);
    wanted = malloc(WANTED * sizeof *wanted), found = calloc(WANTED, sizeof *found);
    for (long k = 0; k < WORDS; k++) table[k] = -(k * pes + me) - 1;
    for (long k = 0; k < WANTED; k++) wanted[k].pe = random_below(&state, pes), wanted[k].offset = random_below(&state, WORDS);
    start_queues();
}

static void step(long number) {
    for (long k = 0; k < WANTED; k++) {
        struct buffer *questions = outgoing + AT(QUESTIONS, wanted[k].pe);
        questions->items[questions->count].slot = k, questions->items[questions->count].value = wanted[k].offset;
        if (++questions->count == CAPACITY) ask(wanted[k].pe);
    }
    for (int pe = 0; pe < pes; pe++)
        if (outgoing[AT(QUESTIONS, pe)].count) ask(pe);
    while (answered < number * WANTED) serve();
    say_finished();
    while (!have_all_finished(number)) serve();
}

static void check(long steps) {
    stop_queues();
    for (long k = 0; k < WANTED; k++) require(found[k] == -((long)wanted[k].offset * pes + wanted[k].pe) - 1, "the gather");
}

const struct application queues = {"queues", start, step, check};
