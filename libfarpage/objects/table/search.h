#pragma once

#include "objects/table/lookup.h"

/* Starts a record with the name of a key, and no value. */
void name_key(const void *key, size_t key_bytes, struct record *record);

/* Finds the present record of a name, and returns with its bucket locked. */
int search(struct farpage_hash *table, struct lookup *lookup, struct error *error);

/*
 * A search's first and last steps, for those that are made together. False, and unlocked: it must
 * go on. After the first, the caller looks it up and releases the leaf's slot.
 */
bool search_begin(struct farpage_hash *table, struct lookup *lookup);
bool search_finish(struct farpage_hash *table, struct lookup *lookup);
