/* What libfabric itself costs, with no runtime in the way: two processes on loopback, each polling on its own core.
 * Build with cc -O2 fabric.c -lfabric. The argument is a provider (default: tcp;ofi_rxm). Prints "row value ns", for
 * those rows of the yardstick that are one call of libfabric's. */
#define _GNU_SOURCE
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, BATCHES = 7, KEY = 1 };
static struct fid_ep *ep;
static struct fid_cq *cq;
static fi_addr_t peer;
static long *memory, completed, received, expected, inbox;
static int me;

#define CHECK(call) do { long e = (call); if (e < 0) fprintf(stderr, "%s: %s\n", #call, fi_strerror(-e)), exit(1); } while (0)
#define POST(call) do { long r; while ((r = (call)) == -FI_EAGAIN) poll_once(); CHECK(r); } while (0)

static void poll_once(void) {
    struct fi_cq_msg_entry entry;
    long count = fi_cq_read(cq, &entry, 1);
    if (count == -FI_EAGAIN) return;
    CHECK(count);
    if (entry.flags & FI_RECV) {
        received++;
        CHECK(fi_recv(ep, &inbox, 8, NULL, FI_ADDR_UNSPEC, NULL));
    } else completed++;
}
static void finish(void) { for (long before = completed; completed == before;) poll_once(); }
static void notify(void) { POST(fi_inject(ep, &expected, 8, peer)); }
static void await(void) { for (expected++; received < expected;) poll_once(); }

static void put(size_t bytes) {
    struct iovec from = {memory + MIB / 8, bytes};
    struct fi_rma_iov to = {0, bytes, KEY};
    struct fi_msg_rma message = {&from, NULL, 1, peer, &to, 1, NULL, 0};
    POST(fi_writemsg(ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE));
    finish();
}
static void put_8(void) { if (!me) put(8); }
static void put_1m(void) { if (!me) put(MIB); }
static void get_8(void) { if (!me) { POST(fi_read(ep, memory, 8, NULL, peer, 0, KEY, NULL)); finish(); } }
static void fetch_add_8(void) {
    static const long one = 1;
    if (!me) { POST(fi_fetch_atomic(ep, &one, 1, NULL, memory, NULL, peer, 0, KEY, FI_INT64, FI_SUM, NULL)); finish(); }
}
static void ping_pong(void) { if (me) await(); notify(); if (!me) await(); }
static void barrier(void) { notify(); await(); }
static void exchange_1m(void) { put(MIB); barrier(); }

static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1e9 + t.tv_nsec; }
static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void measure(const char *name, void (*once)(void), int repeats) {
    double t[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        barrier();
        double start = now();
        for (int i = 0; i < repeats; i++) once();
        barrier();
        t[batch] = (now() - start) / repeats;
    }
    qsort(t, BATCHES, sizeof *t, ascending);
    if (!me) printf("%-14s %12.1f ns\n", name, t[BATCHES / 2]);
}

int main(int argc, char **argv) {
    int pair[2], status = 0;
    cpu_set_t cpu;
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
    me = !fork();
    alarm(60);
    CPU_ZERO(&cpu); CPU_SET(me, &cpu); sched_setaffinity(0, sizeof cpu, &cpu);

    struct fi_info *hints = fi_allocinfo(), *info;
    hints->caps = FI_MSG | FI_RMA | FI_ATOMIC;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->fabric_attr->prov_name = strdup(argc > 1 ? argv[1] : "tcp;ofi_rxm");
    CHECK(fi_getinfo(FI_VERSION(1, 15), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_mr *mr;
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(fi_domain(fabric, info, &domain, NULL));
    CHECK(fi_av_open(domain, &(struct fi_av_attr){0}, &av, NULL));
    CHECK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &cq, NULL));
    CHECK(fi_endpoint(domain, info, &ep, NULL));
    CHECK(fi_ep_bind(ep, &av->fid, 0));
    CHECK(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
    CHECK(fi_enable(ep));
    memory = memset(malloc(2 * MIB), 1, 2 * MIB);
    CHECK(fi_mr_reg(domain, memory, MIB, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, KEY, 0, &mr, NULL));
    CHECK(fi_recv(ep, &inbox, 8, NULL, FI_ADDR_UNSPEC, NULL));

    char name[128];
    size_t len = sizeof name;
    CHECK(fi_getname(&ep->fid, name, &len));
    CHECK(write(pair[me], name, len));
    CHECK(read(pair[me], name, sizeof name));
    CHECK(fi_av_insert(av, name, 1, &peer, 0, NULL));

    measure("put_8", put_8, 1000);
    measure("get_8", get_8, 1000);
    measure("fetch_add_8", fetch_add_8, 1000);
    measure("ping_pong", ping_pong, 1000);
    measure("barrier", barrier, 1000);
    measure("put_1m", put_1m, 60);
    measure("exchange_1m", exchange_1m, 40);
    if (!me) wait(&status);
    return status != 0;
}
