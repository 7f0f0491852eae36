#pragma once

#include "contract/ticket.h"

/*
 * Who belongs to the job. Every process of it maps one file under a shared lock, which a fork
 * inherits for free and which ends with the process's memory. Between an exec and the new image's
 * start, and in a static program, only the ticket in its environment shows a member.
 */

/* Fills in the ticket's part on the member file. On failure it returns -1, with errno set. */
int member_file_create(struct ticket *ticket);

void member_file_await_no_lock(int member_file);
bool member_file_is_empty(int member_file, const struct ticket *ticket);
