#pragma once

/* A server with a key, and a job that has it. They need a scratch directory. */

#include "job.h"
#include "net/wire/peer.h"
#include "raw_client.h"

#define JOB_NAME "payroll \"Q4\"\n"

extern struct server_fixture server;
extern struct job job;
extern struct pool_key key;

/* Makes a key, which servers are started with from now on. */
void keyed_choose_key(const char *file, struct pool_key *chosen);

void keyed_start_server(void);

/* Returns a slab whose first page is full of ones. */
struct slab keyed_open_job(const struct address *address);

void keyed_expect_page(struct slab slab);
void keyed_end(void);

/* A socket bound to a free loopback port, which listens. */
int keyed_listen(struct address *address);
