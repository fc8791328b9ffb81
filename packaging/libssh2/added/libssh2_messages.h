/* What ssh-broker adds to libssh2's interface.
 *
 * libssh2 keeps one slot per kind of operation, so it cannot have two channel opens or two requests in
 * flight, and it drops what a multiplexer needs to know: partial success, whether an exit status came,
 * which request a reply answers. These calls let the application speak the authentication and connection
 * protocols (RFC 4252, RFC 4254) itself, over libssh2's transport, key exchange and cryptography.
 *
 * The session must be non-blocking, and its send callback must take every byte that it is given.
 * After any error but LIBSSH2_ERROR_EAGAIN the session can only be freed. */
#ifndef LIBSSH2_MESSAGES_H
#define LIBSSH2_MESSAGES_H

#include <libssh2.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The largest packet in either direction, as in OpenSSH. */
#define LIBSSH2_WHOLE_PACKET_MAX (256 * 1024)

/* Takes the next message that the transport does not handle itself, driving any rekey on the way.
 * EAGAIN means that the recv callback has run dry. Release `*data` with libssh2_free(). */
int libssh2_message_read(LIBSSH2_SESSION* session, unsigned char** data, size_t* length);

/* Sends `head` and `body` as one message. EAGAIN means that a rekey is under way and nothing was sent. */
int libssh2_message_send(LIBSSH2_SESSION* session, const unsigned char* head, size_t head_length,
                         const unsigned char* body, size_t body_length);

/* The session identifier, which a user key signs (RFC 4252 section 7). */
const char* libssh2_session_identifier(LIBSSH2_SESSION* session, size_t* length);

/* The host key's signature of that identifier. */
const char* libssh2_session_signature(LIBSSH2_SESSION* session, size_t* length);

/* The server's latest SSH_MSG_EXT_INFO (RFC 8308), or NULL. */
const char* libssh2_server_extensions(LIBSSH2_SESSION* session, size_t* length);

/* Asks the server for new keys, unless an exchange is under way. Messages go on arriving until it answers. */
int libssh2_rekey_start(LIBSSH2_SESSION* session);
int libssh2_rekey_is_under_way(LIBSSH2_SESSION* session);

/* How much the present keys have been used, in the busier direction, and how many came before them. */
struct libssh2_key_usage {
    libssh2_uint64_t exchanges;
    libssh2_uint64_t bytes;
    libssh2_uint64_t packets;
};
struct libssh2_key_usage libssh2_key_usage_get(LIBSSH2_SESSION* session);

/* The application's part in a hybrid key exchange. It must be set before such a method is offered.
 * Each call gives 0, an error, or LIBSSH2_ERROR_EAGAIN to be called again on the next read. */
struct libssh2_hybrid_hooks {
    /* Makes a new key pair, and gives its public value. */
    int (*share)(void** abstract, const char* method, const unsigned char** ours, size_t* ours_length);
    /* Writes the shared secret, which has the size of the method's digest, and gives that value again. */
    int (*secret)(void** abstract, const unsigned char* theirs, size_t theirs_length, unsigned char* secret,
                  const unsigned char** ours, size_t* ours_length);
};
void libssh2_hybrid_hooks_set(LIBSSH2_SESSION* session, const struct libssh2_hybrid_hooks* hooks);

/* Checks a signature blob against a plain public key. It does not check the algorithm's name in the blob. */
int libssh2_key_verify(LIBSSH2_SESSION* session, const char* algorithm, const unsigned char* key,
                       size_t key_length, const unsigned char* signature, size_t signature_length,
                       const unsigned char* data, size_t data_length);

/* The private part of a key file in OpenSSH's format: the type, the key's fields, the comment and padding. */
int libssh2_key_private(LIBSSH2_SESSION* session, const char* file, size_t file_length,
                        const char* passphrase, unsigned char** fields, size_t* fields_length);

/* The public key of a private key file's contents. The session only lends its allocator. */
int libssh2_key_public(LIBSSH2_SESSION* session, const char* file, size_t file_length, const char* passphrase,
                       unsigned char** blob, size_t* blob_length);

/* Signs with a private key file's contents, giving the signature without its algorithm name. */
int libssh2_key_sign(LIBSSH2_SESSION* session, const char* file, size_t file_length, const char* passphrase,
                     const char* algorithm, const unsigned char* data, size_t data_length,
                     unsigned char** signature, size_t* signature_length);

#ifdef __cplusplus
}
#endif

#endif
