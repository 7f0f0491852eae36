#pragma once

#include "contract/mailbox.h"

#include <sys/types.h>

/* The policy that the start of a numa_maps file shows, for a thread that runs on `own_node`. */
struct placement thread_placement_parse(const char *numa_maps, int own_node);

/* Where a page would lie that the thread touched itself, in a mapping with no policy of its own. */
struct placement thread_placement_read(pid_t process, pid_t thread, int own_node);
