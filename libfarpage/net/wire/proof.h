#pragma once

/* How a hello shows that its sender knows a session's secret, without showing the secret. */

#include "net/wire/wire.h"

enum {
    SERIAL_SLOTS = 1024
};

/* The serial numbers that a session has used: the highest of each remainder. */
struct serial_record {
    uint64_t highest[SERIAL_SLOTS];
};

/* The proof covers everything that comes before it in the hello. */
void proof_sign(struct wire_hello *hello, const struct wire_token *secret);
bool proof_holds(const struct wire_hello *hello, const struct wire_token *secret);

/* True once at most for each number. One that SERIAL_SLOTS later ones overtook may be refused. */
bool proof_use_serial(struct serial_record *record, uint64_t serial);
