#pragma once

#include "settings/headroom.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The job's local memory, in pages. Any thread may use it; only the reclaimer changes limits. */
struct budget {
    int64_t granted;  /* What the user, or the default, allows. */
    int64_t overhead; /* The pager's frames and buffers, which are untouched until paging starts. */
    _Atomic int64_t store; /* What the local tier keeps in memory. */
    _Atomic bool paging;
    _Atomic int64_t limit;       /* `granted`, or less while the default budget has shrunk. */
    _Atomic int64_t stuck;       /* Charged pages that cannot be evicted now. */
    _Atomic int64_t hint_pinned; /* Pages with PIN_HINTED. */
    _Atomic int64_t charged;
    _Atomic int64_t claimed;      /* The part of `charged` that is in claims. */
    _Atomic int64_t released;     /* All that has ever been given back. */
    _Atomic int64_t unshared;     /* Without what is charged to a fork as to its parent. */
    _Atomic int64_t peak;         /* Of `unshared`. */
    _Atomic int64_t peak_present; /* The same, with `store` but not what is charged ahead. */
};

void budget_charge(struct budget *budget, int64_t pages);

/* For pages that are, or were, charged to another process too. They raise no peak. */
void budget_charge_shared(struct budget *budget, int64_t pages);

/* Pages that may still be charged. It is negative while the job is over its budget. */
int64_t budget_strict_room(const struct budget *budget);

/* The same, but the job may overdraw when stuck pages would leave it too few to make progress. */
int64_t budget_room(const struct budget *budget);

/*
 * A place in the queue for room. Its pages are charged at once, so that nobody who comes later can
 * take them, and are granted as the shortfall of that moment is made up. Nobody waits for a claim's
 * owner, who may be slow to notice.
 */
struct claim {
    int64_t pages;
    int64_t first_at; /* The supply of room beyond which its pages are granted. */
};

/* The claim must be empty. */
void budget_claim(struct budget *budget, struct claim *claim, int64_t pages);

/* Whether its next page may be used. */
bool budget_claim_is_granted(const struct budget *budget, const struct claim *claim);

/* One page has been charged in its own right. */
void budget_claim_use(struct budget *budget, struct claim *claim);
void budget_claim_drop(struct budget *budget, struct claim *claim);

/* Shrinks a default budget when memory gets short, and lets it recover. */
void budget_adapt(struct budget *budget, struct headroom_sample sample);
