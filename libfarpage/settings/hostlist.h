#pragma once

/* How clusters write hosts: Slurm's ranges, such as `node[07-12,15]`, and lines of host files. */

#include "base/error.h"

#include <stddef.h>

typedef int hostlist_visitor(const char *name, void *context, struct error *error);

/* Ends a line of a host file after its hosts, where words such as `slots=4` follow. */
int hostlist_cut_attributes(char *line, struct error *error);

/* As strsep(list, ","), but a comma inside brackets separates nothing. */
char *hostlist_take_item(char **list);

/*
 * Visits each name that an item stands for, the last range counting fastest, until a visit fails.
 * Brackets with a colon in them hold an IPv6 address, and stay. More than `most` names are refused.
 */
int hostlist_expand(const char *item, size_t most, hostlist_visitor *visit, void *context,
                    struct error *error);
