#pragma once

#include "pager/pager.h"

/* How many processes the limits on descriptors and threads let the pager serve. */

/* Fails, and names the limit, if the pager cannot take one more. */
int process_limit_check(struct pager *pager, struct error *error);

/* Whether a connection can be accepted without taking what those before it still need. */
bool process_limit_allows_connection(void);
