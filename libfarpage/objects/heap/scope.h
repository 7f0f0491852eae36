#pragma once

#include "base/mutex.h"
#include "objects/heap/object.h"

#include <sys/queue.h>

struct scopes {
    struct mutex lock;
    LIST_HEAD(, farpage_scope) open;
};

int scopes_init(struct scopes *scopes);

/* Makes local again each leaving object that a scope uses. No scope gets at the rest unnoticed. */
void scopes_reclaim_leaving(struct farpage_heap *heap);
