#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ibv_context;
struct ibv_mr;

/* Memory that transfers may use. It is registered once per device, however many channels use it. */
struct arena;

int arena_create(size_t bytes, struct arena **arena);
uint8_t *arena_memory(const struct arena *arena); /* Page-aligned. */
void arena_destroy(struct arena *arena);          /* Close its channels first. */

/* Whether servers can write to it unasked, as on iWARP. Then only a copy is worth checking. */
bool arena_is_exposed(const struct arena *arena);

/* The region, and its protection domain, last as long as the arena. */
int arena_register(struct arena *arena, struct ibv_context *device, struct ibv_mr **region);

/* A registered byte that nobody reads. */
uint8_t *arena_scratch(const struct arena *arena);
