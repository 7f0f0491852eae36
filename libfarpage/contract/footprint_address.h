#pragma once

#include "contract/ticket.h"

#include <string.h>

/*
 * A process that connects to this SOCK_SEQPACKET socket has the pager measure the job's memory at
 * once. Nothing is sent either way: the pager hangs up when it is done.
 */
static inline socklen_t footprint_address(const struct ticket *ticket, struct sockaddr_un *address)
{
    static const char suffix[] = "-footprint";
    socklen_t length = ticket_address(ticket, address);
    memcpy((char *)address + length, suffix, sizeof suffix - 1);
    return length + (socklen_t)sizeof suffix - 1;
}
