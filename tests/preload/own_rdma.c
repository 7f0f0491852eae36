/* A program that does RDMA itself, to a buffer of its own at the address in GUEST_ADDRESS. */

#include "scenario.h"

#include <pthread.h>
#include <rdma/rdma_verbs.h>

static struct rdma_cm_id *make_endpoint(int flags)
{
    struct rdma_addrinfo hints = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP}, *address;
    struct ibv_qp_init_attr queues = {.cap = {1, 1, 1, 1, 0}, .sq_sig_all = 1};
    struct rdma_cm_id *endpoint;
    CHECK(rdma_getaddrinfo(getenv("GUEST_ADDRESS"), "7500", &hints, &address) == 0);
    CHECK(rdma_create_ep(&endpoint, address, NULL, &queues) == 0);
    rdma_freeaddrinfo(address);
    return endpoint;
}

static void *accept_one(void *listener)
{
    struct rdma_cm_id *target;
    CHECK(rdma_get_request(listener, &target) == 0 && rdma_accept(target, NULL) == 0);
    return target;
}

SCENARIO(registered_pages_stay_where_the_device_sees_them)
{
    uint8_t *memory = map_far(2 * PIECE, 1);
    pthread_t thread;
    struct rdma_cm_id *target, *listener = make_endpoint(RAI_PASSIVE), *source = make_endpoint(0);
    CHECK(rdma_listen(listener, 1) == 0 &&
          pthread_create(&thread, NULL, accept_one, listener) == 0);
    CHECK(rdma_connect(source, NULL) == 0 && pthread_join(thread, (void **)&target) == 0);

    struct ibv_mr *from = rdma_reg_msgs(source, memory, PIECE);
    struct ibv_mr *to = rdma_reg_write(target, memory + PIECE, PIECE);
    CHECK(from && to);
    press();
    check_in_child(memory, 2 * PIECE, 1);
    fill(memory, PIECE, 2);

    struct ibv_wc completion;
    CHECK(rdma_post_write(source, NULL, memory, PIECE, from, 0, (uintptr_t)to->addr, to->rkey) ==
          0);
    CHECK(rdma_get_send_comp(source, &completion) == 1 && completion.status == IBV_WC_SUCCESS);
    CHECK(holds(memory + PIECE, PIECE, 2) && rdma_dereg_mr(from) == 0 && rdma_dereg_mr(to) == 0);
    send_far(memory, 2 * PIECE);
    CHECK(holds(memory + PIECE, PIECE, 2));
}
