/*
 * OpenSSL works on memory, and stream.c moves the records. So deadlines, alarms and a closed
 * connection are the same with a key and without, and nothing raises SIGPIPE.
 */
#include "net/wire/tunnel.h"

#include "base/units.h"
#include "net/wire/socket_io.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define IDENTITY "farpage-key 1"
#define CIPHER_SUITE "TLS_AES_256_GCM_SHA384"

static SSL_CTX *context;

static SSL_SESSION *session_from_key(SSL *tls)
{
    static const uint8_t suite_id[] = {0x13, 0x02};
    const struct pool_key *key = SSL_get_app_data(tls);
    const SSL_CIPHER *suite = SSL_CIPHER_find(tls, suite_id);
    SSL_SESSION *session = key && suite ? SSL_SESSION_new() : NULL;
    if (session && SSL_SESSION_set1_master_key(session, key->bytes, sizeof key->bytes) &&
        SSL_SESSION_set_cipher(session, suite) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *tls, const EVP_MD *digest, const uint8_t **identity, size_t *length,
                     SSL_SESSION **session)
{
    (void)digest;
    *identity = (const uint8_t *)IDENTITY;
    *length = strlen(IDENTITY);
    *session = session_from_key(tls);
    return *session != NULL;
}

static int find_key(SSL *tls, const uint8_t *identity, size_t length, SSL_SESSION **session)
{
    bool is_known = length == strlen(IDENTITY) && memcmp(identity, IDENTITY, length) == 0;
    *session = is_known ? session_from_key(tls) : NULL;
    return *session != NULL;
}

static void create_context(void)
{
    context = SSL_CTX_new(TLS_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_max_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, CIPHER_SUITE) || !SSL_CTX_set_num_tickets(context, 0)) {
        SSL_CTX_free(context);
        context = NULL;
        return;
    }
    /* With a fresh exchange each time, a key that leaks does not open earlier captures. */
    SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
}

static SSL *create_connection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_context);
    SSL *tls = context ? SSL_new(context) : NULL;
    if (!tls)
        return NULL;
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (SSL_get_rbio(tls) && SSL_get_wbio(tls))
        return tls;
    SSL_free(tls);
    return NULL;
}

static int send_records(struct tunnel *tunnel, struct deadline *deadline)
{
    BIO *outgoing = SSL_get_wbio(tunnel->tls);
    char *records = NULL;
    long bytes = BIO_get_mem_data(outgoing, &records);
    int status = socket_send(tunnel->socket, records, (size_t)bytes, deadline);
    (void)BIO_reset(outgoing);
    return status;
}

static int receive_records(struct tunnel *tunnel, struct deadline *deadline)
{
    char records[PAGE_BYTES];
    int bytes = (int)socket_receive_some(tunnel->socket, records, sizeof records, deadline);
    if (bytes < 0)
        return bytes;
    return BIO_write(SSL_get_rbio(tunnel->tls), records, bytes) == bytes ? 0 : -ENOMEM;
}

static int shake_hands(struct tunnel *tunnel, struct deadline *deadline)
{
    for (;;) {
        ERR_clear_error();
        int outcome = SSL_get_error(tunnel->tls, SSL_do_handshake(tunnel->tls));
        /* After a failure this is the alert, which tells the other end. */
        int status = send_records(tunnel, deadline);
        if (outcome == SSL_ERROR_NONE && SSL_session_reused(tunnel->tls))
            return status;
        /* A handshake that succeeded without the key rested on somebody's certificate. */
        if (outcome != SSL_ERROR_WANT_READ)
            return -EKEYREJECTED;
        if (status == 0)
            status = receive_records(tunnel, deadline);
        if (status < 0)
            return status;
    }
}

int tunnel_secure(struct tunnel *tunnel, enum tunnel_end end, const struct pool_key *key,
                  struct deadline *deadline)
{
    tunnel->tls = create_connection();
    if (!tunnel->tls)
        return -ENOMEM;
    if (end == TUNNEL_CLIENT)
        SSL_set_connect_state(tunnel->tls);
    else
        SSL_set_accept_state(tunnel->tls);
    SSL_set_app_data(tunnel->tls, key);
    int status = shake_hands(tunnel, deadline);
    SSL_set_app_data(tunnel->tls, NULL);
    return status;
}

int tunnel_send(struct tunnel *tunnel, const void *message, size_t bytes, struct deadline *deadline)
{
    if (!tunnel->tls)
        return socket_send(tunnel->socket, message, bytes, deadline);
    if (bytes > 0 && !SSL_write_ex(tunnel->tls, message, bytes, &(size_t){0}))
        return -EBADMSG;
    return send_records(tunnel, deadline);
}

int tunnel_receive(struct tunnel *tunnel, void *message, size_t bytes, struct deadline *deadline)
{
    if (!tunnel->tls)
        return socket_receive(tunnel->socket, message, bytes, deadline);
    int status = 0;
    for (size_t done = 0; done < bytes && status == 0;) {
        size_t count = 0;
        ERR_clear_error();
        int result = SSL_read_ex(tunnel->tls, (char *)message + done, bytes - done, &count);
        int outcome = SSL_get_error(tunnel->tls, result);
        if (outcome == SSL_ERROR_NONE)
            done += count;
        else if (outcome == SSL_ERROR_WANT_READ)
            status = receive_records(tunnel, deadline);
        else
            status = outcome == SSL_ERROR_ZERO_RETURN ? -ECONNRESET : -EBADMSG;
    }
    return status;
}

void tunnel_close(struct tunnel *tunnel)
{
    SSL_free(tunnel->tls);
    if (tunnel->socket >= 0)
        close(tunnel->socket);
    *tunnel = (struct tunnel){.socket = -1};
}
