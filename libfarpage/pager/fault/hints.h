#pragma once

#include "pager/fault/fetcher.h"

/* What a program says about its own pages. */

/* False: call again later, with the same hint. The layout must have settled. */
bool hints_follow(struct fetcher *fetcher, struct space *space, enum request_kind kind,
                  struct range range);
