#pragma once

#include "attach/agent/agent.h"
#include "contract/mailbox.h"

/*
 * What the hooks tell the pager. Ranges are only noted until the process is armed, and it is not
 * even attached until a few MiB of them are writable. Nothing here allocates, changes errno or
 * passes through a hook, and a signal handler may call it.
 */

/* Joins the job. Ranges that were noted before the environment existed are looked at again. */
void attachment_begin(void);

/* Attaches the process however small it is, because that may not be possible later. */
void attachment_hurry(void);

/* The same, but a failure is returned, and it may be tried again. */
int attachment_demand(struct error *error);

/* `listener` runs under the lock once the process is attached, and again in each forked child. */
void attachment_listen(void (*listener)(void));

/* For an attached process: the first page that the pager knows to be in use, or the range's end. */
uint64_t attachment_find_touched(struct range range);

/* For an attached process without the shim, before it covers anything. See `unhooked`. */
void attachment_go_unhooked(void);

/* In the child of such a process, which has neither agent nor agent area. It may attach afresh. */
void attachment_disown(void);

/* NULL until the process is attached. */
const struct mailbox *attachment_mailbox(void);
bool attachment_is_armed(void);

/* Pages a private anonymous range, which is writable up to `writable_end`. */
void attachment_cover(struct range range, uint64_t writable_end);

/* Call before a range is unmapped. Only a process that is not armed needs it. True if the
 * range's start was to be paged. */
bool attachment_forget(struct range range);

/* Whatever is to be paged in the range has become writable. */
void attachment_note_writable(struct range range);

/*
 * Directly around a hook's mremap(). A fork waits for it: growth raises no event, so the pager
 * could not tell whether the child has it.
 */
void attachment_begin_remap(void);
void attachment_end_remap(void);
void attachment_await_remaps(void);

/* A thread has set its NUMA policy. */
void attachment_note_policy_change(void);

/* mprotect() or pkey_mprotect() in an armed process, at a moment when it strands no page. */
long attachment_protect(long number, const long arguments[6]);

/* Tells an armed process's pager. A pin is noted until then. */
void attachment_tell(enum request_kind kind, struct range range);

/* Does nothing unless the process is attached. */
struct keep_answer attachment_hint(enum request_kind kind, struct range range);

/* The result of a task that the agent runs, or 0 if this process has no agent. */
long attachment_delegate(agent_task *task, const void *argument);

/* Makes a system call while the agent is gone. Returns `refusal` if other threads remain. */
long attachment_call_alone(long number, const long arguments[6], long refusal);

/*
 * The lock over all this state. It blocks every signal, and returns the mask to restore. Never
 * call the allocator under it: a fork takes it while holding the allocator's locks.
 */
uint64_t attachment_lock(void);
void attachment_unlock(uint64_t signal_mask);

static inline void attachment_unlock_scope(const uint64_t *signal_mask)
{
    attachment_unlock(*signal_mask);
}

/* Holds the lock to the end of the block. */
#define SCOPED_LOCK \
    __attribute__((cleanup(attachment_unlock_scope), unused)) uint64_t mask = attachment_lock()

/* False if the process is attached. Otherwise it stays as it is until the fork has ended. */
bool attachment_begin_plain_fork(void);
void attachment_end_plain_fork(bool in_child);

/* After a followed fork. What the program does next must not be taken to precede the clone. */
void attachment_await_thaw(void);

/* Has every page brought back for good, so that forks need not be followed. */
void attachment_give_up(const char *cause);
bool attachment_has_given_up(void);

/* In a child that has all its pages, and no agent. */
void attachment_inherit_nothing(void);

/* In the child of an attached process. It ends the process if pages are lost. */
void attachment_inherit(int connection);
