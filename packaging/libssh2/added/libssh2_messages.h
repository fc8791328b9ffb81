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

/* The server's server-sig-algs extension (RFC 8308), or NULL. */
const char* libssh2_server_signature_algorithms(LIBSSH2_SESSION* session);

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
