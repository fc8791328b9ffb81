/* The calls of kem.h, and what OpenSSH's code needs from its surroundings. */
#include "kem.h"

#include "includes.h"

#include <crypto_api.h>
#include <libcrux_mlkem768_sha3.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

/* sntrup761 mixes these in, so that a compiler cannot turn its constant-time code into branches. */
volatile crypto_int16 crypto_int16_optblocker = 0;
volatile crypto_int32 crypto_int32_optblocker = 0;
volatile crypto_int64 crypto_int64_optblocker = 0;

void kem_random_bytes(void* bytes, size_t count) {
    if (RAND_priv_bytes(bytes, (int)count) != 1) {
        abort();
    }
}

uint32_t kem_random_number(void) {
    uint32_t number = 0;
    kem_random_bytes(&number, sizeof(number));
    return number;
}

int crypto_hash_sha512(unsigned char* digest, const unsigned char* data, unsigned long long size) {
    if (!SHA512(data, size, digest)) {
        abort();
    }
    return 0;
}

static void mlkem_generate(unsigned char* public_key, unsigned char* private_key) {
    unsigned char seed[LIBCRUX_ML_KEM_KEY_PAIR_PRNG_LEN];

    kem_random_bytes(seed, sizeof(seed));
    struct libcrux_mlkem768_keypair pair = libcrux_ml_kem_mlkem768_portable_generate_key_pair(seed);
    memcpy(public_key, pair.pk.value, crypto_kem_mlkem768_PUBLICKEYBYTES);
    memcpy(private_key, pair.sk.value, crypto_kem_mlkem768_SECRETKEYBYTES);
    OPENSSL_cleanse(seed, sizeof(seed));
    OPENSSL_cleanse(&pair, sizeof(pair));
}

static void mlkem_decapsulate(unsigned char* secret, const unsigned char* ciphertext,
                              const unsigned char* private_key) {
    struct libcrux_mlkem768_sk key;
    struct libcrux_mlkem768_ciphertext received;

    memcpy(key.value, private_key, crypto_kem_mlkem768_SECRETKEYBYTES);
    memcpy(received.value, ciphertext, crypto_kem_mlkem768_CIPHERTEXTBYTES);
    libcrux_ml_kem_mlkem768_portable_decapsulate(&key, &received, secret);
    OPENSSL_cleanse(&key, sizeof(key));
}

static void sntrup_generate(unsigned char* public_key, unsigned char* private_key) {
    crypto_kem_sntrup761_keypair(public_key, private_key);
}

static void sntrup_decapsulate(unsigned char* secret, const unsigned char* ciphertext,
                               const unsigned char* private_key) {
    crypto_kem_sntrup761_dec(secret, ciphertext, private_key);
}

const struct kem kem_mlkem768 = {crypto_kem_mlkem768_PUBLICKEYBYTES, crypto_kem_mlkem768_SECRETKEYBYTES,
                                 crypto_kem_mlkem768_CIPHERTEXTBYTES, mlkem_generate, mlkem_decapsulate};
const struct kem kem_sntrup761 = {crypto_kem_sntrup761_PUBLICKEYBYTES, crypto_kem_sntrup761_SECRETKEYBYTES,
                                  crypto_kem_sntrup761_CIPHERTEXTBYTES, sntrup_generate, sntrup_decapsulate};
