#pragma once

/* The secret that a pool's servers, jobs and administrators share, and the file that holds it. */

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    POOL_KEY_BYTES = 32,
    MAX_KEY_FILE_BYTES = 4096,
};

struct pool_key {
    uint8_t bytes[POOL_KEY_BYTES];
};

/* `text` may hold any bytes, and needs no terminator. No message quotes it. */
int pool_key_parse(const char *text, size_t length, struct pool_key *key, struct error *error);

/* Warns if every user may read or write the file. The message names --key-file and the path. */
int pool_key_load(const char *path, struct pool_key *key, struct error *error);

/* Reads a key file's text from a stream that stays open, up to the end of the key's line. */
int pool_key_receive(int stream, struct pool_key *key, struct error *error);

/* Both write a key file's text. The second draws the key, and lets only the owner read it. */
int pool_key_write(int file, const struct pool_key *key);
int pool_key_write_new(int file, struct pool_key *key);

/* Writes a new key to a new file. Only SIGKILL or a crash can leave a part of one behind. */
int pool_key_generate(const char *path, struct error *error);
