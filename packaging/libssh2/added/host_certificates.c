/* Host key methods for OpenSSH's certificates. They prove only that the server holds the key inside the
 * certificate. Whether the certificate is any good is for the application to judge. */
#include "libssh2_priv.h"

#define SUFFIX "-cert-v01@openssh.com"

static const LIBSSH2_HOSTKEY_METHOD* plain_key_method(const LIBSSH2_SESSION* session) {
    const char* name = session->hostkey->name;
    const size_t size = strlen(name) - strlen(SUFFIX);
    const LIBSSH2_HOSTKEY_METHOD** method = libssh2_hostkey_methods();

    while (strlen((*method)->name) != size || strncmp((*method)->name, name, size) != 0) {
        ++method;
    }
    return *method;
}

/* A certificate is its type, a nonce, the plain key's own fields, and more. */
static int init(LIBSSH2_SESSION* session, const unsigned char* blob, size_t blob_size, void** key) {
    struct string_buf in = {(unsigned char*)blob, (unsigned char*)blob, blob_size};
    unsigned char* type = NULL;
    unsigned char* field = NULL;
    size_t type_size = 0;
    size_t field_size = 0;

    if (_libssh2_get_string(&in, &type, &type_size) || type_size <= strlen(SUFFIX) ||
        memcmp(type + type_size - strlen(SUFFIX), SUFFIX, strlen(SUFFIX)) != 0 ||
        _libssh2_get_string(&in, &field, &field_size)) {
        return -1;
    }
    const unsigned char* fields = in.dataptr;
    for (int count = strstr(session->hostkey->name, "ed25519") ? 1 : 2; count > 0; --count) {
        if (_libssh2_get_string(&in, &field, &field_size)) {
            return -1;
        }
    }
    unsigned char* plain = LIBSSH2_ALLOC(session, blob_size);
    unsigned char* end = plain;
    if (!plain) {
        return -1;
    }
    _libssh2_store_str(&end, (const char*)type, type_size - strlen(SUFFIX));
    memcpy(end, fields, (size_t)(in.dataptr - fields));
    end += in.dataptr - fields;
    const int rc = plain_key_method(session)->init(session, plain, (size_t)(end - plain), key);
    LIBSSH2_FREE(session, plain);
    return rc;
}

static int verify(LIBSSH2_SESSION* session, const unsigned char* signature, size_t signature_size,
                  const unsigned char* data, size_t data_size, void** key) {
    return plain_key_method(session)->sig_verify(session, signature, signature_size, data, data_size, key);
}

static int destroy(LIBSSH2_SESSION* session, void** key) {
    return plain_key_method(session)->dtor(session, key);
}

#define METHOD(plain_name) {.name = plain_name SUFFIX, .init = init, .sig_verify = verify, .dtor = destroy}

const LIBSSH2_HOSTKEY_METHOD _libssh2_certificate_methods[] = {
    METHOD("ssh-ed25519"),
    METHOD("ecdsa-sha2-nistp256"),
    METHOD("ecdsa-sha2-nistp384"),
    METHOD("ecdsa-sha2-nistp521"),
    METHOD("rsa-sha2-512"),
    METHOD("rsa-sha2-256"),
    METHOD("ssh-rsa"),
};
