/* The calls of libssh2_messages.h. */
#include "libssh2_priv.h"

#include "libssh2_messages.h"
#include "transport.h"

static int exchanging_keys(const LIBSSH2_SESSION* session) {
    return session->state & LIBSSH2_STATE_EXCHANGING_KEYS;
}

/* A rekey proves only that the server holds the key that it names now. */
static int check_host_key(LIBSSH2_SESSION* session) {
    if (!session->hostkey_pinned) {
        memcpy(session->pinned_hostkey_sha256, session->server_hostkey_sha256, SHA256_DIGEST_LENGTH);
        session->hostkey_pinned = 1;
    }
    if (!session->server_hostkey_sha256_valid ||
        memcmp(session->pinned_hostkey_sha256, session->server_hostkey_sha256, SHA256_DIGEST_LENGTH) != 0) {
        return _libssh2_error(session, LIBSSH2_ERROR_HOSTKEY_SIGN, "the host key changed in a rekey");
    }
    return 0;
}

int libssh2_message_read(LIBSSH2_SESSION* session, unsigned char** data, size_t* length) {
    LIBSSH2_PACKET* packet = NULL;
    int rc = exchanging_keys(session) ? 0 : check_host_key(session);

    while (rc >= 0 && (exchanging_keys(session) || !(packet = _libssh2_list_first(&session->packets)))) {
        rc = _libssh2_transport_read(session);
    }
    if (rc < 0 || (rc = check_host_key(session)) != 0) {
        return rc;
    }
    *data = packet->data;
    *length = packet->data_len;
    _libssh2_list_remove(&packet->node);
    LIBSSH2_FREE(session, packet);
    return 0;
}

int libssh2_message_send(LIBSSH2_SESSION* session, const unsigned char* head, size_t head_length,
                         const unsigned char* body, size_t body_length) {
    if (libssh2_rekey_is_under_way(session)) {
        return LIBSSH2_ERROR_EAGAIN;
    }
    const int rc = check_host_key(session);
    return rc ? rc : _libssh2_transport_send(session, head, head_length, body, body_length);
}

const char* libssh2_session_identifier(LIBSSH2_SESSION* session, size_t* length) {
    *length = session->session_id_len;
    return (const char*)session->session_id;
}

const char* libssh2_session_signature(LIBSSH2_SESSION* session, size_t* length) {
    *length = session->session_signature_len;
    return (const char*)session->session_signature;
}

const char* libssh2_server_extensions(LIBSSH2_SESSION* session, size_t* length) {
    *length = session->extensions_len;
    return (const char*)session->extensions;
}

int libssh2_rekey_is_under_way(LIBSSH2_SESSION* session) {
    return exchanging_keys(session) || session->kexinit_announced;
}

int libssh2_rekey_start(LIBSSH2_SESSION* session) {
    return libssh2_rekey_is_under_way(session) ? 0 : _libssh2_kex_announce(session);
}

struct libssh2_key_usage libssh2_key_usage_get(LIBSSH2_SESSION* session) {
    return (struct libssh2_key_usage){session->remote.exchanges,
                                      LIBSSH2_MAX(session->local.key_bytes, session->remote.key_bytes),
                                      LIBSSH2_MAX(session->local.key_packets, session->remote.key_packets)};
}

static const LIBSSH2_HOSTKEY_METHOD* plain_method_named(const char* algorithm) {
    const LIBSSH2_HOSTKEY_METHOD** method = libssh2_hostkey_methods();

    while (*method && (strcmp((*method)->name, algorithm) != 0 || !(*method)->signv)) {
        ++method;
    }
    return *method;
}

int libssh2_key_verify(LIBSSH2_SESSION* session, const char* algorithm, const unsigned char* key,
                       size_t key_length, const unsigned char* signature, size_t signature_length,
                       const unsigned char* data, size_t data_length) {
    const LIBSSH2_HOSTKEY_METHOD* method = plain_method_named(algorithm);
    void* parsed = NULL;

    if (!method) {
        return LIBSSH2_ERROR_METHOD_NOT_SUPPORTED;
    }
    const int rc = method->init(session, key, key_length, &parsed) ||
                   method->sig_verify(session, signature, signature_length, data, data_length, &parsed);
    method->dtor(session, &parsed);
    return rc;
}

int libssh2_key_private(LIBSSH2_SESSION* session, const char* file, size_t file_length,
                        const char* passphrase, unsigned char** fields, size_t* fields_length) {
    struct string_buf* decrypted = NULL;

    if (_libssh2_openssh_pem_parse_memory(session, (const unsigned char*)passphrase, file, file_length,
                                          &decrypted)) {
        return LIBSSH2_ERROR_FILE;
    }
    *fields_length = decrypted->len - (size_t)(decrypted->dataptr - decrypted->data);
    *fields = LIBSSH2_ALLOC(session, *fields_length + 1);
    if (*fields) {
        memcpy(*fields, decrypted->dataptr, *fields_length);
    }
    _libssh2_explicit_zero(decrypted->data, decrypted->len);
    _libssh2_string_buf_free(session, decrypted);
    return *fields ? 0 : LIBSSH2_ERROR_ALLOC;
}

int libssh2_key_public(LIBSSH2_SESSION* session, const char* file, size_t file_length, const char* passphrase,
                       unsigned char** blob, size_t* blob_length) {
    unsigned char* type = NULL;
    size_t type_length = 0;
    const int rc = _libssh2_pub_priv_keyfilememory(session, &type, &type_length, blob, blob_length, file,
                                                   file_length, passphrase);
    if (rc == 0) {
        LIBSSH2_FREE(session, type);
    }
    return rc;
}

int libssh2_key_sign(LIBSSH2_SESSION* session, const char* file, size_t file_length, const char* passphrase,
                     const char* algorithm, const unsigned char* data, size_t data_length,
                     unsigned char** signature, size_t* signature_length) {
    const LIBSSH2_HOSTKEY_METHOD* method = plain_method_named(algorithm);
    const struct iovec input = {(void*)data, data_length};
    void* key = NULL;

    if (!method) {
        return LIBSSH2_ERROR_METHOD_NOT_SUPPORTED;
    }
    if (method->initPEMFromMemory(session, file, file_length, (const unsigned char*)passphrase, &key)) {
        return LIBSSH2_ERROR_FILE;
    }
    const int rc = method->signv(session, signature, signature_length, 1, &input, &key);
    method->dtor(session, &key);
    return rc;
}
