/* The binary packet protocol (RFC 4253 section 6), built in place of libssh2's transport.c.
 *
 * A packet is collected whole, its length is checked before anything is allocated, its MAC is compared in
 * constant time, and it is ciphered in one call. That is several times faster than a block at a time, takes
 * packets as large as OpenSSH's, and leaves no half-deciphered state for a short packet to confuse. */
#include "libssh2_priv.h"

#include <errno.h>
#include <openssl/crypto.h>

#include "comp.h"
#include "libssh2_messages.h"
#include "mac.h"
#include "transport.h"

enum {
    LENGTH_SIZE = 4,
    PADDING_MIN = 4,
    TRAILER_MAX = 2 * MAX_BLOCKSIZE + MAX_MACSIZE,
    /* Only a key exchange lets messages queue up, and it has no use for more than a few. */
    QUEUED_MAX = 64
};

enum protection { PLAIN, ENCRYPT_AND_MAC, ENCRYPT_THEN_MAC, AES_GCM, CHACHA20_POLY1305 };

/* How packets look in one direction. */
struct layout {
    enum protection protection;
    size_t block_size;
    size_t tag_size;
    size_t unpadded; /* leading bytes that do not count towards whole blocks */
};

static struct layout layout_of(const LIBSSH2_SESSION* session, const libssh2_endpoint_data* end) {
    if (!(session->state & LIBSSH2_STATE_NEWKEYS)) {
        return (struct layout){PLAIN, 8, 0, 0};
    }
    const size_t block_size = (size_t)end->crypt->blocksize;
    if (end->crypt->flags & LIBSSH2_CRYPT_FLAG_REQUIRES_FULL_PACKET) {
        return (struct layout){CHACHA20_POLY1305, block_size, (size_t)end->crypt->auth_len, LENGTH_SIZE};
    }
    if (end->crypt->flags & LIBSSH2_CRYPT_FLAG_INTEGRATED_MAC) {
        return (struct layout){AES_GCM, block_size, (size_t)end->crypt->auth_len, LENGTH_SIZE};
    }
    if (end->mac->etm) {
        return (struct layout){ENCRYPT_THEN_MAC, block_size, (size_t)end->mac->mac_len, LENGTH_SIZE};
    }
    return (struct layout){ENCRYPT_AND_MAC, block_size, (size_t)end->mac->mac_len, 0};
}

static int cipher(LIBSSH2_SESSION* session, libssh2_endpoint_data* end, unsigned char* data, size_t size,
                  int position) {
    return size && end->crypt->crypt(session, end->seqno, data, size, &end->crypt_abstract, position);
}

static int compute_mac(LIBSSH2_SESSION* session, libssh2_endpoint_data* end, const unsigned char* packet,
                       size_t size, unsigned char* mac) {
    return end->mac->hash(session, mac, end->seqno, packet, size, NULL, 0, &end->mac_abstract);
}

static int check_mac(LIBSSH2_SESSION* session, const unsigned char* packet, size_t size, size_t tag_size) {
    unsigned char mac[MAX_MACSIZE];
    return compute_mac(session, &session->remote, packet, size, mac) ||
           CRYPTO_memcmp(mac, packet + size, tag_size) != 0;
}

/* A rekey names its method at once, but the old one holds until NEWKEYS. So only the stream says which is on.
 */
static int compressing(const LIBSSH2_SESSION* session, const libssh2_endpoint_data* end) {
    return (session->state & LIBSSH2_STATE_AUTHENTICATED) && end->comp_abstract;
}

static const LIBSSH2_COMP_METHOD* zlib_of(LIBSSH2_SESSION* session) {
    return _libssh2_comp_methods(session)[0];
}

/* libssh2 ends a stream only if the next method has one too. */
static void end_unwanted_stream(LIBSSH2_SESSION* session, libssh2_endpoint_data* end, unsigned char type) {
    if (type == SSH_MSG_NEWKEYS && end->comp_abstract && end->comp && !end->comp->compress) {
        zlib_of(session)->dtor(session, end == &session->local, &end->comp_abstract);
    }
}

static void count_packet(const LIBSSH2_SESSION* session, libssh2_endpoint_data* end, unsigned char type,
                         size_t size) {
    end->exchanges += type == SSH_MSG_NEWKEYS;
    end->key_packets = type == SSH_MSG_NEWKEYS ? 0 : end->key_packets + 1;
    end->key_bytes = type == SSH_MSG_NEWKEYS ? 0 : end->key_bytes + size;
    end->seqno = session->kex_strict && type == SSH_MSG_NEWKEYS ? 0 : end->seqno + 1;
}

/* Reads until `*filled` reaches `wanted`. */
static int fill(LIBSSH2_SESSION* session, unsigned char* buffer, size_t* filled, size_t wanted) {
    while (*filled < wanted) {
        const ssize_t count = LIBSSH2_RECV(session, buffer + *filled, wanted - *filled, 0);
        if (count <= 0) {
            return count == -EAGAIN ? LIBSSH2_ERROR_EAGAIN : LIBSSH2_ERROR_SOCKET_RECV;
        }
        *filled += (size_t)count;
    }
    return 0;
}

/* Learns the next packet's length and allocates it. */
static int begin_packet(LIBSSH2_SESSION* session, struct layout layout) {
    struct transportpacket* incoming = &session->packet;
    libssh2_endpoint_data* end = &session->remote;
    const size_t head_size = layout.protection == ENCRYPT_AND_MAC ? layout.block_size : LENGTH_SIZE;

    int rc = fill(session, incoming->buf, &incoming->writeidx, head_size);
    if (rc) {
        return rc;
    }
    incoming->writeidx = 0;
    if (layout.protection == ENCRYPT_AND_MAC) {
        rc = cipher(session, end, incoming->buf, head_size, MIDDLE_BLOCK);
    }
    unsigned int length = _libssh2_ntohu32(incoming->buf);
    if (layout.protection == CHACHA20_POLY1305) {
        rc =
            end->crypt->get_len(session, end->seqno, incoming->buf, head_size, &length, &end->crypt_abstract);
    }
    if (rc || length < 2 + PADDING_MIN || length > LIBSSH2_WHOLE_PACKET_MAX ||
        (LENGTH_SIZE + length - layout.unpadded) % layout.block_size != 0) {
        return _libssh2_error(session, LIBSSH2_ERROR_DECRYPT, "bad packet length");
    }
    incoming->payload = LIBSSH2_ALLOC(session, LENGTH_SIZE + length + layout.tag_size);
    if (!incoming->payload) {
        return LIBSSH2_ERROR_ALLOC;
    }
    incoming->total_num = LENGTH_SIZE + length + layout.tag_size;
    incoming->data_num = head_size;
    memcpy(incoming->payload, incoming->buf, head_size);
    return 0;
}

/* Verifies and deciphers `size` bytes, and returns where the padding length stands, or NULL. */
static unsigned char* unseal(LIBSSH2_SESSION* session, struct layout layout, unsigned char* packet,
                             size_t size) {
    libssh2_endpoint_data* end = &session->remote;
    int failed = 0;

    switch (layout.protection) {
    case PLAIN: break;
    case ENCRYPT_AND_MAC:
        failed = cipher(session, end, packet + layout.block_size, size - layout.block_size, MIDDLE_BLOCK) ||
                 check_mac(session, packet, size, layout.tag_size);
        break;
    case ENCRYPT_THEN_MAC:
        failed = check_mac(session, packet, size, layout.tag_size) ||
                 cipher(session, end, packet + LENGTH_SIZE, size - LENGTH_SIZE, MIDDLE_BLOCK);
        break;
    case AES_GCM:
        failed = cipher(session, end, packet, size + layout.tag_size, FIRST_BLOCK | LAST_BLOCK);
        break;
    case CHACHA20_POLY1305:
        /* This cipher drops the length field, and the last four bytes, which are padding. */
        return cipher(session, end, packet, size - LENGTH_SIZE, MIDDLE_BLOCK) ? NULL : packet;
    }
    return failed ? NULL : packet + LENGTH_SIZE;
}

/* Turns a whole packet into its payload, at the start of an allocation. The caller frees `*data`. */
static int extract_payload(LIBSSH2_SESSION* session, struct layout layout, unsigned char** data,
                           size_t* size) {
    const size_t length = *size - layout.tag_size - LENGTH_SIZE;
    const unsigned char* plain = unseal(session, layout, *data, LENGTH_SIZE + length);

    if (!plain) {
        return _libssh2_error(session, LIBSSH2_ERROR_INVALID_MAC, "corrupted MAC on input");
    }
    if (plain[0] < PADDING_MIN || plain[0] > length - 2) {
        return _libssh2_error(session, LIBSSH2_ERROR_DECRYPT, "bad padding length");
    }
    *size = length - 1 - plain[0];
    if (!compressing(session, &session->remote)) {
        memmove(*data, plain + 1, *size);
        return 0;
    }
    unsigned char* inflated = NULL;
    const int rc = zlib_of(session)->decomp(session, &inflated, size, LIBSSH2_WHOLE_PACKET_MAX, plain + 1,
                                            *size, &session->remote.comp_abstract);
    if (rc) {
        return rc;
    }
    LIBSSH2_FREE(session, *data);
    *data = inflated;
    return *size ? 0 : _libssh2_error(session, LIBSSH2_ERROR_ZLIB, "empty packet");
}

static int check_turn(LIBSSH2_SESSION* session, unsigned char type) {
    int queued = 0;

    for (struct list_node* node = _libssh2_list_first(&session->packets); node;
         node = _libssh2_list_next(node)) {
        ++queued;
    }
    if (type == 0 || queued >= QUEUED_MAX ||
        (type >= SSH_MSG_USERAUTH_REQUEST && (session->state & LIBSSH2_STATE_EXCHANGING_KEYS))) {
        return _libssh2_error(session, LIBSSH2_ERROR_PROTO, "message out of turn");
    }
    return 0;
}

/* Queues a message for libssh2_message_read(), past libssh2's own channel code. Takes `data`. */
static int queue_message(LIBSSH2_SESSION* session, unsigned char* data, size_t size) {
    LIBSSH2_PACKET* packet = LIBSSH2_CALLOC(session, sizeof(*packet));

    if (!packet) {
        LIBSSH2_FREE(session, data);
        return LIBSSH2_ERROR_ALLOC;
    }
    if (data[0] == SSH_MSG_USERAUTH_SUCCESS) {
        session->state |= LIBSSH2_STATE_AUTHENTICATED; /* zlib@openssh.com starts with the next packet */
    }
    packet->data = data;
    packet->data_len = size;
    _libssh2_list_add(&session->packets, &packet->node);
    return 0;
}

/* Every key exchange's reply is the host key, a public value and the signature. */
static void keep_signature(LIBSSH2_SESSION* session, unsigned char* data, size_t size) {
    struct string_buf reply = {data, data + 1, size};
    unsigned char* skipped = NULL;
    size_t skipped_size = 0;

    if ((data[0] == SSH_MSG_KEXDH_REPLY || data[0] == SSH_MSG_KEX_DH_GEX_REPLY) &&
        !session->session_signature && !_libssh2_get_string(&reply, &skipped, &skipped_size) &&
        !_libssh2_get_string(&reply, &skipped, &skipped_size)) {
        _libssh2_copy_string(session, &reply, &session->session_signature, &session->session_signature_len);
    }
}

static void keep_extensions(LIBSSH2_SESSION* session, const unsigned char* data, size_t size) {
    unsigned char* copy = data[0] == SSH_MSG_EXT_INFO && (session->state & LIBSSH2_STATE_NEWKEYS)
                              ? LIBSSH2_REALLOC(session, session->extensions, size)
                              : NULL;
    if (copy) {
        session->extensions = memcpy(copy, data, size);
        session->extensions_len = size;
    }
}

int _libssh2_transport_read(LIBSSH2_SESSION* session) {
    struct transportpacket* incoming = &session->packet;
    int rc = 0;

    if ((session->state & LIBSSH2_STATE_EXCHANGING_KEYS) && !(session->state & LIBSSH2_STATE_KEX_ACTIVE)) {
        rc = _libssh2_kex_exchange(session, 1, &session->startup_key_state);
    }
    if (rc || session->socket_state == LIBSSH2_SOCKET_DISCONNECTED) {
        return rc ? rc : LIBSSH2_ERROR_SOCKET_DISCONNECT;
    }
    const struct layout layout = layout_of(session, &session->remote);
    if ((!incoming->total_num && (rc = begin_packet(session, layout)) != 0) ||
        (rc = fill(session, incoming->payload, &incoming->data_num, incoming->total_num)) != 0) {
        return rc;
    }
    unsigned char* data = incoming->payload;
    const size_t wire_size = incoming->total_num;
    size_t size = wire_size;
    incoming->payload = NULL;
    incoming->total_num = 0;
    if ((rc = extract_payload(session, layout, &data, &size)) != 0 ||
        (rc = check_turn(session, data[0])) != 0) {
        LIBSSH2_FREE(session, data);
        return rc;
    }
    keep_signature(session, data, size);
    keep_extensions(session, data, size);
    const unsigned char type = data[0];
    const uint32_t sequence = session->remote.seqno;
    count_packet(session, &session->remote, type, wire_size);
    end_unwanted_stream(session, &session->remote, type);
    rc = type >= SSH_MSG_USERAUTH_REQUEST
             ? queue_message(session, data, size)
             : _libssh2_packet_add(session, data, size, LIBSSH2_MAC_CONFIRMED, sequence);
    return rc ? rc : type;
}

/* Adds part of a payload at `*size`, compressed if that is on. */
static int append(LIBSSH2_SESSION* session, unsigned char* packet, size_t* size, size_t capacity,
                  const unsigned char* data, size_t length) {
    if (length && compressing(session, &session->local)) {
        size_t written = capacity - *size;
        const int rc = zlib_of(session)->comp(session, packet + *size, &written, data, length,
                                              &session->local.comp_abstract);
        *size += written;
        return rc;
    }
    if (length) {
        memcpy(packet + *size, data, length);
        *size += length;
    }
    return 0;
}

static int seal(LIBSSH2_SESSION* session, struct layout layout, unsigned char* packet, size_t size) {
    libssh2_endpoint_data* end = &session->local;

    switch (layout.protection) {
    case PLAIN: break;
    case ENCRYPT_AND_MAC:
        return compute_mac(session, end, packet, size, packet + size) ||
               cipher(session, end, packet, size, MIDDLE_BLOCK);
    case ENCRYPT_THEN_MAC:
        return cipher(session, end, packet + LENGTH_SIZE, size - LENGTH_SIZE, MIDDLE_BLOCK) ||
               compute_mac(session, end, packet, size, packet + size);
    case AES_GCM: return cipher(session, end, packet, size + layout.tag_size, FIRST_BLOCK | LAST_BLOCK);
    case CHACHA20_POLY1305: return cipher(session, end, packet, size, MIDDLE_BLOCK);
    }
    return 0;
}

/* Pads, seals and sends a packet whose payload ends at `size`. */
static int finish_packet(LIBSSH2_SESSION* session, unsigned char* packet, size_t size) {
    const struct layout layout = layout_of(session, &session->local);
    size_t padding = layout.block_size - (size - layout.unpadded) % layout.block_size;

    padding += padding < PADDING_MIN ? layout.block_size : 0;
    _libssh2_htonu32(packet, (uint32_t)(size + padding - LENGTH_SIZE));
    packet[LENGTH_SIZE] = (unsigned char)padding;
    if (_libssh2_random(packet + size, padding) || seal(session, layout, packet, size + padding)) {
        return LIBSSH2_ERROR_ENCRYPT;
    }
    const size_t total = size + padding + layout.tag_size;
    return LIBSSH2_SEND(session, packet, total, 0) == (ssize_t)total ? 0 : LIBSSH2_ERROR_SOCKET_SEND;
}

int _libssh2_transport_send(LIBSSH2_SESSION* session, const unsigned char* data, size_t data_len,
                            const unsigned char* data2, size_t data2_len) {
    const size_t length = data_len + data2_len;
    const size_t capacity = length + length / 8 + 256; /* room for zlib's worst case */
    size_t size = LENGTH_SIZE + 1;

    if (length > LIBSSH2_WHOLE_PACKET_MAX - TRAILER_MAX) {
        return _libssh2_error(session, LIBSSH2_ERROR_INVAL, "message too large");
    }
    unsigned char* packet = LIBSSH2_ALLOC(session, capacity + TRAILER_MAX);
    if (!packet) {
        return LIBSSH2_ERROR_ALLOC;
    }
    int rc = append(session, packet, &size, capacity, data, data_len);
    rc = rc ? rc : append(session, packet, &size, capacity, data2, data2_len);
    rc = rc ? rc : finish_packet(session, packet, size);
    if (rc) {
        _libssh2_explicit_zero(packet, capacity);
    }
    LIBSSH2_FREE(session, packet);
    count_packet(session, &session->local, data[0], size + PADDING_MIN);
    end_unwanted_stream(session, &session->local, data[0]);
    return rc;
}
