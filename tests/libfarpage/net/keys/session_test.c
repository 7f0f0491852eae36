#include "keyed.h"

#include "base/log.h"
#include "scratch.h"
#include "seeded.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(session, .init = scratch_enter, .fini = scratch_leave);

Test(session, a_job_that_hangs_up_in_tls_resumes_with_its_pages)
{
    keyed_start_server();
    struct slab slab = keyed_open_job(&server.address);
    server_fixture_await_log(&server, "named 'payroll \"Q4\"\\x0a'");
    server_fixture_sever(&server);
    server_fixture_await_log(&server, "hung up");
    /* Twice, because it is a write to a connection known to be closed that raises SIGPIPE. */
    cr_assert_lt(link_poll(job.link, WIRE_CAN_LEAVE, &job.error), 0);
    cr_assert_lt(link_poll(job.link, WIRE_CAN_LEAVE, &job.error), 0);
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), 0, "%s", job.error.text);
    keyed_expect_page(slab);
    keyed_end();
}

static void *abort_once_sent(void *unused)
{
    server_fixture_await_unread(&server);
    link_abort_call(job.link);
    return unused;
}

Test(session, a_goodbye_follows_an_aborted_call_through_tls)
{
    keyed_start_server();
    struct slab slab = keyed_open_job(&server.address);
    server_fixture_freeze(&server);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, abort_once_sent, NULL), 0);
    cr_assert_eq(link_borrow_slab(job.link, &slab, &job.error), -ECANCELED);
    pthread_join(thread, NULL);
    job_close(&job);
    server_fixture_thaw(&server);
    server_fixture_await_log(&server, "has left");
    server_fixture_await_lent(&server, 0);
    server_fixture_stop(&server);
}

static int warnings;

static void count_warning(const char *line, size_t length)
{
    warnings += memmem(line, length, "wrong key", strlen("wrong key")) != NULL;
}

Test(session, a_server_that_returns_with_another_key_or_none_is_refused)
{
    log_configure("farpage", LOG_WARN, count_warning);
    keyed_start_server();
    keyed_open_job(&server.address);
    server_fixture_kill(&server);
    keyed_choose_key("other.key", &(struct pool_key){{0}});
    server_fixture_restart(&server, "16M");
    for (int attempt = 0; attempt < 2; attempt++)
        cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), -EKEYREJECTED);
    cr_assert_eq(warnings, 1);

    server_fixture_kill(&server);
    unsetenv("FARPAGE_MEMSERVER_KEY_FILE");
    server_fixture_restart(&server, "16M");
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), -EKEYREJECTED);
    cr_assert_eq(link_renew(job.link, LONG_TIMEOUT, &job.error), -EKEYREJECTED);
    assert_contains(job.error.text, "has no key");
    keyed_end();
}

static enum wire_status present(struct wire_hello hello)
{
    struct wire_welcome welcome;
    close(raw_greet(&server, hello, &welcome));
    cr_assert(is_filled_with(welcome.token.bytes, WIRE_TOKEN_BYTES, 0));
    return welcome.status;
}

Test(session, hellos_are_good_once_in_any_order)
{
    struct wire_hello hellos[40];
    keyed_start_server();
    keyed_open_job(&server.address);
    struct seeded seeded = {{6, 3, 4}};
    for (size_t i = 0; i < COUNT_OF(hellos); i++) {
        size_t other = seeded_below(&seeded, i + 1);
        hellos[i] = other < i ? hellos[other] : (struct wire_hello){0};
        hellos[other] = peer_member_hello(link_peer(job.link), i % 2 ? WIRE_DATA : WIRE_CALLS);
    }
    for (size_t i = 0; i < COUNT_OF(hellos); i++)
        cr_assert_eq(present(hellos[i]), WIRE_OK);
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), 0);
    for (size_t i = 0; i < COUNT_OF(hellos); i++)
        cr_assert_eq(present(hellos[i]), WIRE_NO_SESSION);
    keyed_end();
}

Test(session, no_serial_number_is_ever_taken_twice)
{
    static struct serial_record record;
    static bool used[(PROPERTY_ROUNDS + 1) * 10 + 2 * SERIAL_SLOTS];
    struct seeded seeded = {{6, 5, 6}};
    uint64_t highest = 0;
    for (uint64_t round = 1; round <= 10 * PROPERTY_ROUNDS; round++) {
        uint64_t serial = round + seeded_below(&seeded, 2 * SERIAL_SLOTS);
        bool taken = proof_use_serial(&record, serial);
        if (used[serial] || serial + SERIAL_SLOTS > highest)
            cr_assert_eq(taken, !used[serial]);
        used[serial] |= taken;
        highest = max_u64(highest, serial);
    }
}

Test(session, a_hello_that_is_changed_anywhere_is_refused)
{
    keyed_start_server();
    keyed_open_job(&server.address);
    const struct wire_hello sound = peer_member_hello(link_peer(job.link), WIRE_DATA);
    for (size_t i = offsetof(struct wire_hello, session); i < sizeof sound; i++) {
        struct wire_hello changed = sound;
        ((uint8_t *)&changed)[i] ^= 1;
        cr_assert_eq(present(changed), WIRE_NO_SESSION, "byte %zu", i);
    }
    struct wire_hello changed = sound;
    changed.purpose = WIRE_CALLS;
    cr_assert_eq(present(changed), WIRE_NO_SESSION);
    cr_assert_eq(present(sound), WIRE_OK);
    keyed_end();
}

/* Whether the server's RDMA listener accepts a connection with this private data. */
static bool rdma_accepts(struct wire_hello hello)
{
    char port[8];
    snprintf(port, sizeof port, "%u", link_peer(job.link)->welcome.rdma_ports[0]);
    struct rdma_addrinfo *route;
    cr_assert_eq(rdma_getaddrinfo(server.address.host, port,
                                  &(struct rdma_addrinfo){.ai_port_space = RDMA_PS_TCP}, &route),
                 0);
    struct rdma_cm_id *id;
    struct ibv_qp_init_attr shape = {.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    cr_assert_eq(rdma_create_ep(&id, route, NULL, &shape), 0);
    struct rdma_conn_param parameters = {.private_data = &hello,
                                         .private_data_len = sizeof hello,
                                         .initiator_depth = 1,
                                         .responder_resources = 1};
    bool accepted = rdma_connect(id, &parameters) == 0;
    if (accepted)
        rdma_disconnect(id);
    rdma_destroy_ep(id);
    rdma_freeaddrinfo(route);
    return accepted;
}

Test(session, over_rdma_too_a_hello_must_be_sound_and_new)
{
    if (!server_fixture_rdma_host())
        cr_skip_test("TEST_RDMA_ADDRESS names no RDMA device");
    keyed_start_server();
    keyed_open_job(&server.address);
    const struct wire_hello sound = peer_member_hello(link_peer(job.link), WIRE_DATA);
    struct wire_hello forged = sound;
    forged.serial++;
    cr_assert_not(rdma_accepts(forged));
    cr_assert(rdma_accepts(sound));
    cr_assert_not(rdma_accepts(sound));
    cr_assert_eq(present(sound), WIRE_NO_SESSION);
    keyed_end();
}

Test(session, resuming_takes_both_the_key_and_the_secret)
{
    keyed_start_server();
    struct slab slab = keyed_open_job(&server.address);
    struct peer other = *link_peer(job.link);
    struct raw_session session = {other.welcome.session, other.welcome.token};
    cr_assert_eq(present(raw_hello(WIRE_RESUMPTION, session)), WIRE_KEY_NEEDED);
    cr_assert_eq(present(raw_hello(WIRE_ADMINISTRATION, NO_SESSION)), WIRE_KEY_NEEDED);

    other.welcome.token.bytes[0] ^= 1;
    struct tunnel tunnel;
    struct deadline deadline = deadline_after(LONG_TIMEOUT);
    cr_assert_eq(peer_offer_resumption(&other, &tunnel, &deadline, &job.error), 0);
    struct wire_call call = {WIRE_RESUME, 1};
    struct wire_answer answer;
    cr_assert_eq(tunnel_send(&tunnel, &call, sizeof call, NULL), 0);
    cr_assert_eq(tunnel_receive(&tunnel, &answer, sizeof answer, NULL), 0);
    cr_assert_eq(answer.status, WIRE_NO_SESSION);
    tunnel_close(&tunnel);
    keyed_expect_page(slab);
    keyed_end();
}

Test(session, a_forged_record_costs_a_job_its_connection_and_not_its_slabs)
{
    keyed_start_server();
    struct peer peer;
    struct tunnel tunnel;
    struct deadline deadline = deadline_after(LONG_TIMEOUT);
    cr_assert_eq(peer_meet(&peer, &server.address, &(struct credentials){.key = &key}, WIRE_CONTROL,
                           &tunnel, &deadline, &job.error),
                 0);
    cr_assert_str_eq(SSL_get_version(tunnel.tls), "TLSv1.3");
    EVP_PKEY *fresh = NULL;
    cr_assert(SSL_get_peer_tmp_key(tunnel.tls, &fresh), "no key exchange");
    EVP_PKEY_free(fresh);

    const struct wire_call borrow = {WIRE_BORROW, 0};
    const struct wire_call goodbye = {WIRE_GOODBYE, 0};
    cr_assert_eq(tunnel_send(&tunnel, &borrow, sizeof borrow, NULL), 0);
    cr_assert_eq(socket_send(tunnel.socket, &goodbye, sizeof goodbye, NULL), 0);
    server_fixture_await_log(&server, "vanished");
    cr_assert_eq(server_fixture_lent(&server), SLAB_BYTES);
    tunnel_close(&tunnel);
    server_fixture_stop(&server);
}

static SSL_CTX *context_with_certificate(void)
{
    EVP_PKEY *pair = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    cr_assert(X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
              X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) &&
              X509_set_pubkey(certificate, pair) && X509_sign(certificate, pair, EVP_sha256()) &&
              SSL_CTX_use_certificate(context, certificate) &&
              SSL_CTX_use_PrivateKey(context, pair) && SSL_CTX_set_num_tickets(context, 0));
    X509_free(certificate);
    EVP_PKEY_free(pair);
    return context;
}

static void *serve_with_certificate(void *listener)
{
    int socket = accept(*(int *)listener, NULL, NULL);
    struct wire_hello hello;
    struct wire_welcome welcome = {.preamble = wire_own_preamble()};
    cr_assert_eq(socket_receive(socket, &hello, sizeof hello, NULL), 0);
    cr_assert_eq(socket_send(socket, &welcome, sizeof welcome, NULL), 0);
    SSL_CTX *context = context_with_certificate();
    SSL *tls = SSL_new(context);
    SSL_set_fd(tls, socket);
    cr_expect_eq(SSL_accept(tls), 1);
    cr_expect_leq(SSL_read(tls, &hello, sizeof hello), 0);
    SSL_free(tls);
    SSL_CTX_free(context);
    close(socket);
    return NULL;
}

Test(session, a_certificate_is_no_substitute_for_the_key)
{
    struct address address;
    int listener = keyed_listen(&address);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, serve_with_certificate, &listener), 0);
    cr_expect_eq(link_open(&address, &(struct credentials){&key, JOB_NAME}, LONG_TIMEOUT, &job.link,
                           &job.error),
                 -EKEYREJECTED);
    pthread_join(thread, NULL);
    close(listener);
}
