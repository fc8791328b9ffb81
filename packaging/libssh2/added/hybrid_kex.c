/* The hybrid key exchanges. They have the messages of RFC 5656 section 4, except that the shared secret is
 * hashed as a string. The application makes the public value and the secret; see libssh2_hybrid_hooks. */
#include "libssh2_priv.h"

#include "libssh2_messages.h"
#include "mac.h"
#include "transport.h"

#define NEEDS_SIGNING_HOST_KEY 2 /* kex.c keeps its own name for this flag to itself */

struct bytes {
    const unsigned char* data;
    size_t size;
};

static int hash_string(EVP_MD_CTX* context, struct bytes string) {
    unsigned char length[4];

    _libssh2_htonu32(length, (uint32_t)string.size);
    return EVP_DigestUpdate(context, length, sizeof(length)) &&
           EVP_DigestUpdate(context, string.data, string.size);
}

static struct bytes text(const unsigned char* line) {
    return (struct bytes){line, strcspn((const char*)line, "\r\n")};
}

static int fail(LIBSSH2_SESSION* session, const char* reason) {
    return _libssh2_error(session, LIBSSH2_ERROR_KEY_EXCHANGE_FAILURE, reason);
}

/* The secret is in `request`, and the exchange hash in `h_sig_comp`. Both have the digest's size. */
struct agreement {
    const EVP_MD* digest;
    key_exchange_state_low_t* state;
};

/* RFC 4253 section 7.2. */
static unsigned char* derive(LIBSSH2_SESSION* session, struct agreement agreed, char letter, size_t size) {
    const size_t step = (size_t)EVP_MD_size(agreed.digest);
    unsigned char* key = LIBSSH2_ALLOC(session, size + step);
    EVP_MD_CTX* context = EVP_MD_CTX_new();
    int ok = key && context;

    for (size_t done = 0; ok && done < size; done += step) {
        ok = EVP_DigestInit_ex(context, agreed.digest, NULL) &&
             hash_string(context, (struct bytes){agreed.state->request, step}) &&
             EVP_DigestUpdate(context, agreed.state->exchange_state.h_sig_comp, step) &&
             (done ? EVP_DigestUpdate(context, key, done)
                   : EVP_DigestUpdate(context, &letter, 1) &&
                         EVP_DigestUpdate(context, session->session_id, session->session_id_len)) &&
             EVP_DigestFinal_ex(context, key + done, NULL);
    }
    EVP_MD_CTX_free(context);
    if (key && !ok) {
        LIBSSH2_FREE(session, key);
    }
    return ok ? key : NULL;
}

static void discard(LIBSSH2_SESSION* session, unsigned char* key, size_t size) {
    if (key) {
        _libssh2_explicit_zero(key, size);
        LIBSSH2_FREE(session, key);
    }
}

/* A method that keeps the key that it is given says so by clearing its flag. */
static int install_cipher(LIBSSH2_SESSION* session, struct agreement agreed, libssh2_endpoint_data* end,
                          int sending) {
    const LIBSSH2_CRYPT_METHOD* cipher = end->crypt;
    unsigned char* iv = derive(session, agreed, sending ? 'A' : 'B', (size_t)cipher->iv_len);
    unsigned char* key = derive(session, agreed, sending ? 'C' : 'D', (size_t)cipher->secret_len);
    int free_iv = 1;
    int free_key = 1;

    if (cipher->dtor) {
        cipher->dtor(session, &end->crypt_abstract);
    }
    const int ok =
        iv && key &&
        !cipher->init(session, cipher, iv, &free_iv, key, &free_key, sending, &end->crypt_abstract);
    discard(session, free_iv ? iv : NULL, (size_t)cipher->iv_len);
    discard(session, free_key ? key : NULL, (size_t)cipher->secret_len);
    return ok;
}

static int install_keys(LIBSSH2_SESSION* session, struct agreement agreed, int sending) {
    libssh2_endpoint_data* end = sending ? &session->local : &session->remote;
    int free_key = 1;

    if (!install_cipher(session, agreed, end, sending)) {
        return 0;
    }
    if (end->mac->dtor) {
        end->mac->dtor(session, &end->mac_abstract);
    }
    unsigned char* key = derive(session, agreed, sending ? 'E' : 'F', (size_t)end->mac->key_len);
    const int ok = key && !end->mac->init(session, key, &free_key, &end->mac_abstract);
    discard(session, free_key ? key : NULL, (size_t)end->mac->key_len);
    if (end->comp && end->comp->dtor) {
        end->comp->dtor(session, sending, &end->comp_abstract);
    }
    return ok && !(end->comp && end->comp->init && end->comp->init(session, sending, &end->comp_abstract));
}

static int send_share(LIBSSH2_SESSION* session) {
    struct bytes share = {0};
    unsigned char head[5] = {SSH2_MSG_KEX_ECDH_INIT};
    const int rc =
        session->hybrid_hooks->share(&session->abstract, session->kex->name, &share.data, &share.size);

    if (rc) {
        return rc;
    }
    _libssh2_htonu32(head + 1, (uint32_t)share.size);
    return _libssh2_transport_send(session, head, sizeof(head), share.data, share.size);
}

static int take_string(struct string_buf* buffer, struct bytes* string) {
    unsigned char* data = NULL;
    const int rc = _libssh2_get_string(buffer, &data, &string->size);

    string->data = data;
    return !rc;
}

static int take_host_key(LIBSSH2_SESSION* session, struct bytes key) {
    session->server_hostkey = LIBSSH2_ALLOC(session, key.size + 1);
    if (!session->server_hostkey) {
        return 0;
    }
    memcpy(session->server_hostkey, key.data, key.size);
    session->server_hostkey_len = (uint32_t)key.size;
    session->server_hostkey_sha256_valid =
        EVP_Digest(key.data, key.size, session->server_hostkey_sha256, NULL, EVP_sha256(), NULL);
    return !session->hostkey->init(session, key.data, key.size, &session->server_hostkey_abstract);
}

static int check_reply(LIBSSH2_SESSION* session, struct agreement agreed) {
    key_exchange_state_low_t* state = agreed.state;
    struct string_buf reply = {state->data, state->data + 1, state->data_len};
    const size_t digest_size = (size_t)EVP_MD_size(agreed.digest);
    struct bytes key;
    struct bytes theirs;
    struct bytes signature;
    struct bytes ours;

    if (!take_string(&reply, &key) || !take_string(&reply, &theirs) || !take_string(&reply, &signature) ||
        !_libssh2_eob(&reply)) {
        return fail(session, "the key exchange reply is malformed");
    }
    const int rc = session->hybrid_hooks->secret(&session->abstract, theirs.data, theirs.size, state->request,
                                                 &ours.data, &ours.size);
    if (rc) {
        return rc == LIBSSH2_ERROR_EAGAIN ? rc : fail(session, "the server's public value is malformed");
    }
    const struct bytes fields[] = {text(session->local.banner),
                                   {session->remote.banner, strlen((const char*)session->remote.banner)},
                                   {session->local.kexinit, session->local.kexinit_len},
                                   {session->remote.kexinit, session->remote.kexinit_len},
                                   key,
                                   ours,
                                   theirs,
                                   {state->request, digest_size}};
    unsigned char* hash = state->exchange_state.h_sig_comp;
    EVP_MD_CTX* context = EVP_MD_CTX_new();
    int ok = context && EVP_DigestInit_ex(context, agreed.digest, NULL);
    for (size_t at = 0; ok && at < sizeof(fields) / sizeof(fields[0]); ++at) {
        ok = hash_string(context, fields[at]);
    }
    ok = ok && EVP_DigestFinal_ex(context, hash, NULL);
    EVP_MD_CTX_free(context);
    if (!ok || !take_host_key(session, key)) {
        return fail(session, "the host key cannot be read");
    }
    if (session->hostkey->sig_verify(session, signature.data, signature.size, hash, digest_size,
                                     &session->server_hostkey_abstract)) {
        return fail(session, "the host key's signature is wrong");
    }
    const unsigned char new_keys = SSH_MSG_NEWKEYS;
    return _libssh2_transport_send(session, &new_keys, 1, NULL, 0);
}

static int switch_keys(LIBSSH2_SESSION* session, struct agreement agreed) {
    if (!session->session_id) {
        session->session_id_len = (uint32_t)EVP_MD_size(agreed.digest);
        session->session_id = LIBSSH2_ALLOC(session, session->session_id_len);
        if (!session->session_id) {
            return LIBSSH2_ERROR_ALLOC;
        }
        memcpy(session->session_id, agreed.state->exchange_state.h_sig_comp, session->session_id_len);
    }
    session->state |= LIBSSH2_STATE_NEWKEYS;
    return install_keys(session, agreed, 1) && install_keys(session, agreed, 0)
               ? 0
               : fail(session, "the new keys cannot be installed");
}

static void drop_message(LIBSSH2_SESSION* session, key_exchange_state_low_t* state) {
    if (state->data) {
        LIBSSH2_FREE(session, state->data);
        state->data = NULL;
    }
}

static void clean_up(LIBSSH2_SESSION* session, key_exchange_state_low_t* state) {
    drop_message(session, state);
    _libssh2_explicit_zero(state->request, sizeof(state->request));
    state->state = libssh2_NB_state_idle;
}

static int await(LIBSSH2_SESSION* session, key_exchange_state_low_t* state, unsigned char type) {
    drop_message(session, state);
    const int rc =
        _libssh2_packet_require(session, type, &state->data, &state->data_len, 0, NULL, 0, &state->req_state);
    return rc && rc != LIBSSH2_ERROR_EAGAIN ? fail(session, "a bad packet in the key exchange") : rc;
}

/* Each step that ends in EAGAIN is taken again on the next call. */
static int exchange(LIBSSH2_SESSION* session, struct agreement agreed) {
    key_exchange_state_low_t* state = agreed.state;
    int rc = 0;

    if (state->state == libssh2_NB_state_idle && !(rc = send_share(session))) {
        state->state = libssh2_NB_state_sent;
    }
    if (state->state == libssh2_NB_state_sent && !(rc = await(session, state, SSH2_MSG_KEX_ECDH_REPLY))) {
        state->state = libssh2_NB_state_sent1;
    }
    if (state->state == libssh2_NB_state_sent1 && !(rc = check_reply(session, agreed))) {
        state->state = libssh2_NB_state_sent2;
    }
    if (state->state == libssh2_NB_state_sent2 && !(rc = await(session, state, SSH_MSG_NEWKEYS))) {
        rc = switch_keys(session, agreed);
    }
    if (rc != LIBSSH2_ERROR_EAGAIN) {
        clean_up(session, state);
    }
    return rc;
}

static int exchange_sha256(LIBSSH2_SESSION* session, key_exchange_state_low_t* state) {
    return exchange(session, (struct agreement){EVP_sha256(), state});
}

static int exchange_sha512(LIBSSH2_SESSION* session, key_exchange_state_low_t* state) {
    return exchange(session, (struct agreement){EVP_sha512(), state});
}

const LIBSSH2_KEX_METHOD _libssh2_hybrid_methods[] = {
    {"mlkem768x25519-sha256", exchange_sha256, clean_up, NEEDS_SIGNING_HOST_KEY},
    {"sntrup761x25519-sha512", exchange_sha512, clean_up, NEEDS_SIGNING_HOST_KEY},
    {"sntrup761x25519-sha512@openssh.com", exchange_sha512, clean_up, NEEDS_SIGNING_HOST_KEY},
};

void libssh2_hybrid_hooks_set(LIBSSH2_SESSION* session, const struct libssh2_hybrid_hooks* hooks) {
    session->hybrid_hooks = hooks;
}
