#pragma once

/* Has servers search leaves. It is only ever a short cut: whatever goes wrong, reads remain. */

#include "objects/table/lookup.h"

/* A fetch context's connection for calls to one server. */
struct lookup_connection;

/* Fills in the excerpts that servers give. The fetch context has a reader. */
void remote_look_up(struct fetch_context *fetcher, bool over_rdma, struct lookup *const *lookups,
                    size_t count);

/* None may be borrowed. */
void lookup_connections_close(struct fetch_contexts *contexts);
