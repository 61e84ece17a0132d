/* A libfabric whose one provider behaves as the hardware that STAND_IN names, and ends the process with a complaint if it
   is used in a way that this hardware does not bear. The data goes through the real tcp;ofi_rxm, on loopback.

   All have room for only four operations at once, and hold each write back for a millisecond.
   cxi     Memory has no key until it is bound and enabled. Atomics must ask for delivery. It has FI_FENCE.
   efa     It needs API 1.18, no FI_MR_LOCAL, and memory that is registered for local use too.
   opx     It has no query_atomic, and reads an operation's vectors until that completes.
   verbs   A write completes at once, but is held until a later read or message to its peer. Long buffers are refused.
   broken  Its hundredth completion is an error that belongs to no operation. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define IS(name) (strcmp(getenv("STAND_IN"), name) == 0)
#define DEMAND(holds) ((holds) ? (void)0 : (fprintf(stderr, "%s demands %s\n", getenv("STAND_IN"), #holds), abort()))
#define REAL(name, version) ((__typeof__(&name))dlvsym(library(), #name, version))
/* Points an object's table of operations at a copy, in which entries can be replaced. */
#define WRAP(table, real, ours, ...) (ours.size ? 0 : (ours = real = *(table), __VA_ARGS__, 0), (table) = &ours)

enum { DEPTH = 4, HELD = 256, LONG = 500000 };

/* An operation that its caller has not been told is complete, with its vectors as they were and where they are. */
struct operation {
    void *context;
    int is_reported_at_once;
    const void *vectors[2];
    char copies[2][16];
};

/* A write that has not reached its peer. */
struct held {
    struct iovec bytes;
    struct fi_rma_iov range;
    fi_addr_t peer;
    void *context;
    double due;
    int is_posted;
};

/* One endpoint's state, which a single thread uses at a time. */
static struct state {
    struct fid *queue, *endpoint;
    struct operation operations[DEPTH];
    struct held *held[HELD];
    int held_count, completions;
} states[32];
static int state_count;

static struct fi_info *real_info;
static struct fi_ops_fabric real_fabric, fabric_ops;
static struct fi_ops_domain real_domain, domain_ops;
static struct fi_ops_mr real_mr, mr_ops;
static struct fi_ops_cq real_queue, queue_ops;
static struct fi_ops_msg real_msg, msg_ops;
static struct fi_ops_rma real_rma, rma_ops;
static struct fi_ops_atomic real_atomic, atomic_ops;

static void *library(void) {
    static void *handle;
    return handle ? handle : (handle = dlopen("libfabric.so.1", RTLD_NOW));
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static struct state *state_of(void *object) {
    struct state *state = states;
    while (state->queue != object && state->endpoint != object) state++;
    return state;
}

/* Posts the held writes that are due, or all of those to `peer`. Gives 0 once none of the latter is left. */
static int release(struct state *state, fi_addr_t peer) {
    for (int index = 0; index < state->held_count; index++) {
        struct held *held = state->held[index];
        if (held->is_posted || (held->peer != peer && now() < held->due)) continue;
        struct fi_msg_rma message = {&held->bytes, NULL, 1, held->peer, &held->range, 1, held, 0};
        if (real_rma.writemsg((void *)state->endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)) return -FI_EAGAIN;
        held->is_posted = 1;
    }
    return 0;
}

static struct operation *find(struct state *state, void *context) {
    for (int index = 0; index < DEPTH; index++)
        if (state->operations[index].context == context) return &state->operations[index];
    return NULL;
}

/* Notes an operation, if the provider has taken it. */
static ssize_t note(struct state *state, ssize_t result, void *context, const void *local, const void *remote) {
    if (result == 0) {
        struct operation *operation = find(state, NULL);
        *operation = (struct operation){context, 0, {local, remote}, {{0}}};
        memcpy(operation->copies[0], local, 16), memcpy(operation->copies[1], remote, 16);
    }
    return result;
}

static void complete(struct operation *operation) {
    for (int index = 0; index < 2 && IS("opx"); index++)
        DEMAND(memcmp(operation->vectors[index], operation->copies[index], 16) == 0);
    operation->context = NULL;
}

static int must_wait(struct state *state, fi_addr_t peer) {
    return !find(state, NULL) || (IS("verbs") && release(state, peer));
}

static ssize_t write_message(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags) {
    struct state *state = state_of(endpoint);
    size_t len = message->msg_iov->iov_len;
    DEMAND(flags & FI_DELIVERY_COMPLETE);
    if (IS("verbs") && len > LONG) return -FI_EFAULT;
    if (!find(state, NULL) || state->held_count == HELD) return -FI_EAGAIN;
    struct held *held = state->held[state->held_count++] = malloc(sizeof *held + len);
    struct iovec bytes = {memcpy(held + 1, message->msg_iov->iov_base, len), len};
    *held = (struct held){bytes, *message->rma_iov, message->addr, message->context, now() + 1e-3, 0};
    note(state, 0, message->context, message->msg_iov, message->rma_iov);
    if (IS("verbs")) find(state, message->context)->is_reported_at_once = 1, held->context = NULL, held->due += 1e9;
    return 0;
}

static ssize_t read_message(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags) {
    struct state *state = state_of(endpoint);
    if (IS("verbs") && message->msg_iov->iov_len > LONG) return -FI_ENOMEM;
    if (must_wait(state, message->addr)) return -FI_EAGAIN;
    return note(state, real_rma.readmsg(endpoint, message, flags), message->context, message->msg_iov, message->rma_iov);
}

static ssize_t send_message(struct fid_ep *endpoint, const struct fi_msg *message, uint64_t flags) {
    struct state *state = state_of(endpoint);
    if (must_wait(state, message->addr)) return -FI_EAGAIN;
    return note(state, real_msg.sendmsg(endpoint, message, flags), message->context, message->msg_iov, message->msg_iov);
}

static ssize_t inject(struct fid_ep *endpoint, const void *bytes, size_t len, fi_addr_t peer) {
    return must_wait(state_of(endpoint), peer) ? -FI_EAGAIN : real_msg.inject(endpoint, bytes, len, peer);
}

static int atomic_must_wait(struct state *state, uint64_t flags) {
    DEMAND(!IS("verbs") && !IS("efa"));
    DEMAND(IS("cxi") ? flags & FI_DELIVERY_COMPLETE : !(flags & FI_FENCE));
    return !find(state, NULL) || (flags & FI_FENCE && state->held_count);
}

static ssize_t fetch(struct fid_ep *endpoint, const struct fi_msg_atomic *message, struct fi_ioc *old, void **descriptor,
                     size_t count, uint64_t flags) {
    struct state *state = state_of(endpoint);
    if (atomic_must_wait(state, flags)) return -FI_EAGAIN;
    ssize_t result = real_atomic.readwritemsg(endpoint, message, old, descriptor, count, FI_COMPLETION);
    return note(state, result, message->context, message->msg_iov, old);
}

static ssize_t compare(struct fid_ep *endpoint, const struct fi_msg_atomic *message, const struct fi_ioc *expected,
                       void **first, size_t count, struct fi_ioc *old, void **second, size_t old_count, uint64_t flags) {
    struct state *state = state_of(endpoint);
    if (atomic_must_wait(state, flags)) return -FI_EAGAIN;
    ssize_t result = real_atomic.compwritemsg(endpoint, message, expected, first, count, old, second, old_count, FI_COMPLETION);
    return note(state, result, message->context, expected, message->rma_iov);
}

static int is_valid(struct fid_ep *endpoint, enum fi_datatype type, enum fi_op op, size_t *count) {
    (void)endpoint, *count = 1;
    return type == FI_UINT32 || type == FI_UINT64 || op == FI_ATOMIC_READ || op == FI_CSWAP ? 0 : -FI_EOPNOTSUPP;
}

static ssize_t read_queue(struct fid_cq *queue, void *buffer, size_t count) {
    struct state *state = state_of(queue);
    struct fi_cq_msg_entry *entry = buffer;
    struct operation *operation;
    if (IS("broken") && state->completions == 100) return -FI_EAVAIL;
    release(state, FI_ADDR_UNSPEC);
    for (operation = state->operations; operation < state->operations + DEPTH; operation++)
        if (operation->context && operation->is_reported_at_once)
            return *entry = (struct fi_cq_msg_entry){operation->context, FI_WRITE, 0}, complete(operation), 1;
    ssize_t result = real_queue.read(queue, entry, count > 0);
    if (result <= 0) return result;
    state->completions++;
    for (int index = 0; index < state->held_count; index++) {
        struct held *held = state->held[index];
        if (held != entry->op_context) continue;
        memmove(&state->held[index], &state->held[index + 1], (--state->held_count - index) * sizeof held);
        entry->op_context = held->context, free(held);
        if (!entry->op_context) return read_queue(queue, buffer, count);
        break;
    }
    if ((operation = find(state, entry->op_context))) complete(operation);
    return 1;
}

static ssize_t read_error(struct fid_cq *queue, struct fi_cq_err_entry *entry, uint64_t flags) {
    if (!IS("broken")) return real_queue.readerr(queue, entry, flags);
    state_of(queue)->completions++;
    return entry->op_context = NULL, entry->flags = 0, entry->err = FI_EIO, entry->prov_errno = 12, 1;
}

static const char *describe_error(struct fid_cq *queue, int number, const void *data, char *buffer, size_t len) {
    return IS("broken") ? strncpy(buffer, "too many retries", len) : real_queue.strerror(queue, number, data, buffer, len);
}

static int try_wait(struct fid_fabric *fabric, struct fid **queues, int count) {
    struct state *state = state_of(queues[0]);
    for (int index = 0; index < DEPTH; index++)
        if (state->operations[index].context) return -FI_EAGAIN;
    return real_fabric.trywait(fabric, queues, count);
}

/* Registered memory, which on cxi has no key before it is bound and enabled. */
struct region {
    struct fid_mr outer, *real;
    int is_bound;
};

static int close_region(struct fid *region) {
    int result = fi_close(&((struct region *)region)->real->fid);
    return free(region), result;
}

static int bind_region(struct fid *region, struct fid *endpoint, uint64_t flags) {
    DEMAND(IS("cxi") && endpoint->fclass == FI_CLASS_EP && flags == 0);
    return ((struct region *)region)->is_bound = 1, 0;
}

static int enable_region(struct fid *fid, int command, void *argument) {
    struct region *region = (void *)fid;
    DEMAND(command == FI_ENABLE && region->is_bound && !argument);
    return region->outer.key = region->real->key, 0;
}

static int register_memory(struct fid *domain, const void *start, size_t len, uint64_t access, uint64_t offset,
                           uint64_t key, uint64_t flags, struct fid_mr **result, void *context) {
    static struct fi_ops ops = {.size = sizeof ops, .close = close_region, .bind = bind_region, .control = enable_region};
    DEMAND(!IS("efa") || (access & FI_SEND && access & FI_RECV));
    /* It would pin all of it. */
    DEMAND(len <= 64 << 20);
    struct region *region = calloc(1, sizeof *region);
    int error = real_mr.reg(domain, start, len, access, offset, key ^ 1, flags, &region->real, context);
    if (error) return free(region), error;
    region->outer = (struct fid_mr){{FI_CLASS_MR, context, &ops}, NULL, IS("cxi") ? FI_KEY_NOTAVAIL : region->real->key};
    return *result = &region->outer, 0;
}

/* The runtime opens one queue in each domain, and then the endpoint, on one thread. */
static __thread struct state *opening;

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **queue, void *context) {
    DEMAND(IS("verbs") || attributes->size == 0);
    int result = real_domain.cq_open(domain, attributes, queue, context);
    if (result) return result;
    WRAP((*queue)->ops, real_queue, queue_ops, queue_ops.read = read_queue, queue_ops.readerr = read_error,
         queue_ops.strerror = describe_error);
    opening = &states[__atomic_fetch_add(&state_count, 1, __ATOMIC_RELAXED)];
    return opening->queue = &(*queue)->fid, 0;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint, void *context) {
    DEMAND(IS("verbs") || info->rx_attr->size == real_info->rx_attr->size);
    DEMAND(!(info->domain_attr->mr_mode & FI_MR_LOCAL));
    DEMAND(!IS("verbs") || (info->tx_attr->msg_order & FI_ORDER_RAW && info->tx_attr->msg_order & FI_ORDER_SAW));
    int result = real_domain.endpoint(domain, real_info, endpoint, context);
    if (result) return result;
    WRAP((*endpoint)->msg, real_msg, msg_ops, msg_ops.sendmsg = send_message, msg_ops.inject = inject);
    WRAP((*endpoint)->rma, real_rma, rma_ops, rma_ops.writemsg = write_message, rma_ops.readmsg = read_message);
    WRAP((*endpoint)->atomic, real_atomic, atomic_ops, atomic_ops.readwritemsg = fetch, atomic_ops.compwritemsg = compare,
         atomic_ops.readwritevalid = atomic_ops.compwritevalid = is_valid);
    return opening->endpoint = &(*endpoint)->fid, 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    int result = ((void)info, real_fabric.domain(fabric, real_info, domain, context));
    if (result) return result;
    WRAP((*domain)->ops, real_domain, domain_ops, domain_ops.cq_open = open_queue, domain_ops.endpoint = open_endpoint,
         domain_ops.query_atomic = IS("opx") ? NULL : real_domain.query_atomic);
    WRAP((*domain)->mr, real_mr, mr_ops, mr_ops.reg = register_memory);
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context) {
    int result = ((void)attributes, REAL(fi_fabric, "FABRIC_1.1")(real_info->fabric_attr, fabric, context));
    if (result == 0) WRAP((*fabric)->ops, real_fabric, fabric_ops, fabric_ops.domain = open_domain, fabric_ops.trywait = try_wait);
    return result;
}

uint32_t fi_version(void) { return FI_VERSION(1, 22); }
const char *fi_strerror(int number) { return REAL(fi_strerror, "FABRIC_1.0")(number); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo, "FABRIC_1.3")(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo, "FABRIC_1.3")(info); }

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **result) {
    int rules = FI_MR_ALLOCATED | FI_MR_PROV_KEY | (IS("cxi") ? FI_MR_ENDPOINT : 0);
    (void)node, (void)service, (void)flags;
    DEMAND(!IS("efa") || version >= FI_VERSION(1, 18));
    if ((hints->domain_attr->mr_mode & rules) != rules || (hints->caps & FI_FENCE && !IS("cxi"))) return -FI_ENODATA;
    if (!real_info) {
        struct fi_info *ours = fi_dupinfo(hints);
        ours->caps |= FI_ATOMIC, ours->fabric_attr->prov_name = strdup("tcp;ofi_rxm");
        DEMAND(REAL(fi_getinfo, "FABRIC_1.3")(FI_VERSION(1, 15), "127.0.0.1", NULL, FI_SOURCE, ours, &real_info) == 0);
        fi_freeinfo(ours);
    }
    struct fi_info *info = *result = fi_dupinfo(real_info);
    free(info->fabric_attr->prov_name);
    info->fabric_attr->prov_name = strdup(IS("verbs") ? "verbs;ofi_rxm" : IS("broken") ? "opx" : getenv("STAND_IN"));
    info->caps = hints->caps, info->tx_attr->msg_order = hints->tx_attr->msg_order;
    info->mode |= IS("opx") ? FI_ASYNC_IOV : 0;
    info->domain_attr->mr_mode = rules | (hints->domain_attr->mr_mode & FI_MR_LOCAL);
    return 0;
}
