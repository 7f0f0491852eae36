#pragma once

#include "base/error.h"
#include "contract/mailbox.h"

/* The shim's attachment, for libfarpage.so in the same process: there is only ever one agent. */
struct service {
    uint32_t version; /* CONTRACT_VERSION */
    int (*demand)(struct error *error);
    struct keep_answer (*hint)(enum request_kind kind, struct range range);
};

#define SERVICE_SYMBOL "farpage_internal_service"
