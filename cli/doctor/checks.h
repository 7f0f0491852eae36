#pragma once

#include "findings.h"
#include "net/wire/pool_key.h"
#include "settings/settings.h"

/*
 * setup.c. A bad setting is reported and left out, so that the other checks can go on. `inherited`
 * has each setting's variable as it was before the flags were exported.
 */
void check_settings(const char *const *inherited, struct settings *settings);
bool check_key(const char *path, struct pool_key *key);

/* kernel.c */
void check_userfaultfd(void);
void check_io_uring(void);

/* memory.c */
void check_overcommit(void);
void check_memory_limit(const struct settings *settings);
void check_numa(void);

/* disk.c. Returns whether a job would have a disk. */
bool check_disk(const struct settings *settings);

/* rdma.c. The first returns whether a device is usable. */
bool check_rdma(void);
void check_lock_limit(bool has_rdma);

/* servers.c. `key` may be NULL. */
void check_servers(const struct settings *settings, const struct pool_key *key, bool has_rdma,
                   bool has_disk);

/* installation.c. The second starts a real job, which finds what no other check foresees. */
void check_parts(void);
void check_job(void);
