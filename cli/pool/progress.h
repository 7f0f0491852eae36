#pragma once

/* Tells the user of `farpage pool drain` what it is waiting for. */

#include "admin_connection.h"

/* What the user was last told, and when. It begins as zeros. */
struct progress {
    uint64_t lent;
    uint64_t shown_at;
    bool has_told_of_signal;
    struct holder *holders;
    size_t holder_count;
};

void progress_show(struct progress *progress, const struct admin_connection *connection);

/* Names the jobs that the server has given up since progress_show(). */
void progress_tell_losses(const struct progress *progress,
                          const struct admin_connection *connection);

void progress_free(struct progress *progress);
