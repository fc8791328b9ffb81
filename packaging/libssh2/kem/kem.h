/* The client's side of two post-quantum key encapsulation mechanisms. The code behind it is OpenSSH's. */
#ifndef KEM_H
#define KEM_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KEM_SECRET_BYTES 32

struct kem {
    size_t public_key_bytes;
    size_t private_key_bytes;
    size_t ciphertext_bytes;
    void (*generate)(unsigned char* public_key, unsigned char* private_key);
    /* A wrong ciphertext gives a wrong secret, and no error. */
    void (*decapsulate)(unsigned char* secret, const unsigned char* ciphertext,
                        const unsigned char* private_key);
};

extern const struct kem kem_mlkem768;
extern const struct kem kem_sntrup761;

#ifdef __cplusplus
}
#endif

#endif
