#pragma once

#include "contract/ticket.h"

/*
 * Who belongs to the job. Every process of it maps one file under a shared lock, which a fork
 * inherits for free and which ends with the process's memory. Between an exec and the new image's
 * start, and in a static program, only the ticket in its environment shows a member.
 */

/* Fills in the ticket's part on the roll. On failure it returns -1, with errno set. */
int roll_create(struct ticket *ticket);

void roll_await_no_lock(int roll);
bool roll_is_empty(int roll, const struct ticket *ticket);
