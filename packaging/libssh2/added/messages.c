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
    if (exchanging_keys(session)) {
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

const char* libssh2_server_signature_algorithms(LIBSSH2_SESSION* session) {
    return session->server_sign_algorithms;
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
    const LIBSSH2_HOSTKEY_METHOD** method = libssh2_hostkey_methods();
    const struct iovec input = {(void*)data, data_length};
    void* key = NULL;

    while (*method && strcmp((*method)->name, algorithm) != 0) {
        ++method;
    }
    if (!*method) {
        return LIBSSH2_ERROR_METHOD_NOT_SUPPORTED;
    }
    if ((*method)->initPEMFromMemory(session, file, file_length, (const unsigned char*)passphrase, &key)) {
        return LIBSSH2_ERROR_FILE;
    }
    const int rc = (*method)->signv(session, signature, signature_length, 1, &input, &key);
    (*method)->dtor(session, &key);
    return rc;
}
