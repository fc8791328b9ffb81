/* What OpenSSH's sntrup761.c and libcrux_mlkem768_sha3.h expect of the header of this name. */
#ifndef KEM_INCLUDES_H
#define KEM_INCLUDES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#include <libkern/OSByteOrder.h>
#define htole64 OSSwapHostToLittleInt64
#define le32toh OSSwapLittleToHostInt32
#define le64toh OSSwapLittleToHostInt64
#else
#include <endian.h>
#endif

#define USE_SNTRUP761X25519
#define fatal_f(...) abort()

void kem_random_bytes(void* bytes, size_t count);
uint32_t kem_random_number(void);
#define arc4random_buf kem_random_bytes
#define arc4random kem_random_number

#endif
