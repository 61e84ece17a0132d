/* What the yardstick's TCP rows cost on libfabric's TCP provider alone: no runtime, no ofi_rxm and no FI_ATOMIC.
 * Two processes talk over loopback, each polling on its own core. Each row does the work and the checks of yardstick.c
 * with the fewest messages:
 *
 *   put_8, put_1m, get_8   one RMA operation and its answer
 *   fetch_add_8            a request, which the target's CPU applies, and a reply
 *   ping_pong, handoff_*   one message there, and then one back
 *   barrier, sum_*         one message each way, at once
 *   exchange_1m            the same, and a copy of the PE's own block
 *   broadcast_1m           one message; as in yardstick.c, the root does not copy to its own dst
 *
 * A message goes straight into the buffer that its receiver has posted, so nothing is written before the receiver has
 * entered, and nothing is copied twice. A message that has no buffer yet may hold up all that follow it on the
 * connection. So no PE sends one while the other waits for an RMA operation.
 *
 * Build with cc -O2 fabric.c -lfabric. Arguments name the rows to run (default: all). Prints "row value ns". */
#define _GNU_SOURCE
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, WORDS = MIB / 8, BUFFER_WORDS = 8 * WORDS, BATCHES = 7, KEY = 1, DEADLINE_SECONDS = 100 };
static struct fid_ep *ep;
static struct fid_cq *cq;
static fi_addr_t peer;
static size_t inject_size;
/* dst follows src in one registered region. */
static long *src, *dst;
/* The operations that have yet to complete. */
static long outstanding;
static int me, other;

#define CHECK(call) do { long e = (call); if (e < 0) fprintf(stderr, "%s: %s\n", #call, fi_strerror(-e)), exit(1); } while (0)
#define POST(call) do { long r; while ((r = (call)) == -FI_EAGAIN) poll_once(); CHECK(r); } while (0)
#define START(call) do { POST(call); outstanding++; } while (0)
static void require(int ok, const char *what) { if (!ok) { fprintf(stderr, "PE %d: wrong result in %s\n", me, what); exit(1); } }

static void poll_once(void) {
    struct fi_cq_entry entries[2];
    long count = fi_cq_read(cq, entries, 2);
    if (count == -FI_EAGAIN) return;
    CHECK(count);
    outstanding -= count;
}
static void finish(void) { while (outstanding) poll_once(); }

/* A short message is copied at once. The buffer of a long one is in use until the next finish or take. */
static void give(const long *from, size_t words) {
    if (8 * words <= inject_size) POST(fi_inject(ep, from, 8 * words, peer));
    else START(fi_send(ep, from, 8 * words, NULL, peer, NULL));
}
static void take(long *to, size_t words) {
    START(fi_recv(ep, to, 8 * words, NULL, FI_ADDR_UNSPEC, NULL));
    finish();
}
static void put(size_t words) {
    struct iovec from = {src, 8 * words};
    struct fi_rma_iov to = {8 * BUFFER_WORDS, 8 * words, KEY};
    struct fi_msg_rma message = {&from, NULL, 1, peer, &to, 1, NULL, 0};
    START(fi_writemsg(ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE));
    finish();
}

static void put_8(long i) { if (!me) put(1); }
static void put_1m(long i) { if (!me) put(WORDS); }
static void get_8(long i) {
    if (me) return;
    START(fi_read(ep, dst, 8, NULL, peer, 0, KEY, NULL));
    finish();
    require(*dst == 2, "get_8");
}
static void fetch_add_8(long i) {
    static long count;
    long operand = 1, old;
    if (me) {
        take(&operand, 1);
        old = __atomic_fetch_add(&count, operand, __ATOMIC_RELAXED);
        give(&old, 1);
    } else {
        give(&operand, 1);
        take(&old, 1);
        require(old == count++, "fetch_add_8");
    }
}
/* Both PEs get PE 0's value. */
static long echo(long value) {
    if (me) take(&value, 1);
    give(&value, 1);
    if (!me) take(&value, 1);
    return value;
}
static void ping_pong(long i) { require(echo(i) == i, "ping_pong"); }
static void barrier(long i) { give(&i, 1); take(&i, 1); }

/* Unlike the loops of the hand-offs, this one is a library's work, so it is vectorised as a library's would be. */
__attribute__((optimize("O3"))) static void add(long *restrict to, const long *restrict from, size_t words) {
    for (size_t k = 0; k < words; k++) to[k] += from[k];
}
static void sum(size_t words) { give(src, words); take(dst, words); add(dst, src, words); }
static void sum_8(long i) { sum(1); }
static void sum_1m(long i) { sum(WORDS); }
static void broadcast_1m(long i) { if (me == i % 2) give(src, WORDS); else take(dst, WORDS); }
static void exchange_1m(long i) {
    give(src + other * WORDS, WORDS);
    take(dst + other * WORDS, WORDS);
    memcpy(dst + me * WORDS, src + me * WORDS, MIB);
}

static void produce(long words) { for (long k = 0; k < words; k++) src[k] = me + 1; give(src, words); }
static void consume(long words) {
    long total = 0;
    take(dst, words);
    for (long k = 0; k < words; k++) total += dst[k];
    require(total == words * (other + 1), "handoff");
}
static void handoff(long words) { if (me) consume(words); produce(words); if (!me) consume(words); }
static void handoff_1k(long i) { handoff(128); }
static void handoff_8m(long i) { handoff(8 * WORDS); }

/* A row that names a value must leave it in dst[at] on that PE. */
struct row { const char *name; void (*once)(long); int pe; long at, value; };

static long now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000000 + t.tv_nsec; }
static int ascending(const void *a, const void *b) { return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b); }

/* Nanoseconds for n repeats, remote completion included, as PE 0 saw it. Both PEs get the same figure. */
static long timed(const struct row *row, long n) {
    dst[row->at] = 0;
    echo(0);
    long start = now();
    for (long i = 0; i < n; i++) row->once(i);
    echo(0);
    long time = now() - start;
    if (row->value && me == row->pe) require(dst[row->at] == row->value, row->name);
    return echo(time);
}

/* The provider is called net in libfabric 1.17, where tcp has no reliable endpoints of its own, and tcp in 2.x. */
static struct fi_info *bare_provider(void) {
    static const char *const names[] = {"net", "tcp"};
    for (int n = 0; n < 2; n++) {
        struct fi_info *hints = fi_allocinfo(), *info;
        hints->caps = FI_MSG | FI_RMA;
        hints->ep_attr->type = FI_EP_RDM;
        hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
        hints->domain_attr->threading = FI_THREAD_DOMAIN;
        hints->fabric_attr->prov_name = strdup(names[n]);
        if (fi_getinfo(FI_VERSION(1, 15), "127.0.0.1", NULL, FI_SOURCE, hints, &info)) continue;
        for (; info; info = info->next)
            if (!strcmp(info->fabric_attr->prov_name, names[n])) return info;
    }
    fprintf(stderr, "this libfabric has no TCP provider with reliable endpoints of its own: use 1.17 or later\n");
    exit(1);
}

static void open_endpoint(int partner) {
    struct fi_info *info = bare_provider();
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_mr *mr;
    inject_size = info->tx_attr->inject_size;
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(fi_domain(fabric, info, &domain, NULL));
    CHECK(fi_av_open(domain, &(struct fi_av_attr){0}, &av, NULL));
    CHECK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    CHECK(fi_endpoint(domain, info, &ep, NULL));
    CHECK(fi_ep_bind(ep, &av->fid, 0));
    CHECK(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
    CHECK(fi_enable(ep));
    CHECK(fi_mr_reg(domain, src, 2 * 8 * BUFFER_WORDS, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, KEY, 0, &mr, NULL));

    char name[128];
    size_t len = sizeof name;
    CHECK(fi_getname(&ep->fid, name, &len));
    CHECK(write(partner, name, len));
    CHECK(read(partner, name, sizeof name));
    CHECK(fi_av_insert(av, name, 1, &peer, 0, NULL));
    if (!me) printf("provider %s\n", info->fabric_attr->prov_name);
}

int main(int argc, char **argv) {
    static const struct row rows[] = {
        {"put_8", put_8, 1, 0, 1}, {"get_8", get_8}, {"fetch_add_8", fetch_add_8}, {"ping_pong", ping_pong},
        {"barrier", barrier}, {"sum_8", sum_8, 1, 0, 3}, {"put_1m", put_1m, 1, WORDS - 1, 1},
        {"sum_1m", sum_1m, 1, WORDS - 1, 3}, {"broadcast_1m", broadcast_1m, 0, WORDS - 1, 2},
        {"exchange_1m", exchange_1m, 1, WORDS - 1, 1}, {"handoff_1k", handoff_1k}, {"handoff_8m", handoff_8m}};
    int pair[2], status = 0;
    cpu_set_t cpu;
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
    me = !fork(), other = !me;
    close(pair[other]);
    alarm(DEADLINE_SECONDS);
    if (me) prctl(PR_SET_PDEATHSIG, SIGKILL);
    CPU_ZERO(&cpu); CPU_SET(me, &cpu); sched_setaffinity(0, sizeof cpu, &cpu);
    src = aligned_alloc(4096, 2 * 8 * BUFFER_WORDS), dst = src + BUFFER_WORDS;
    for (long k = 0; k < BUFFER_WORDS; k++) src[k] = me + 1, dst[k] = 0;
    open_endpoint(pair[me]);

    for (size_t r = 0; r < sizeof rows / sizeof *rows; r++) {
        int wanted = argc == 1;
        for (int a = 1; a < argc; a++) wanted |= !strcmp(argv[a], rows[r].name);
        if (!wanted) continue;
        long n = 2, t[BATCHES];
        timed(rows + r, n);
        while (timed(rows + r, n) < 20000000) n *= 2;
        for (int b = 0; b < BATCHES; b++) t[b] = timed(rows + r, n);
        qsort(t, BATCHES, sizeof *t, ascending);
        if (!me) printf("%-14s %12.1f ns\n", rows[r].name, (double)t[BATCHES / 2] / n), fflush(stdout);
    }
    /* PE 1 keeps its connection open until PE 0 has read its last message. */
    if (me) return read(pair[me], &status, 1) != 0;
    close(pair[me]);
    wait(&status);
    return status != 0;
}
