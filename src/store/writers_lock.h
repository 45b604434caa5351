/*-------------------------------------------------------------------------
 *
 * writers_lock.h
 *	  The lock that tells who is writing, and that can keep writers out.
 *
 * Every writer shares it until its transaction ends.  Whoever has it
 * exclusively has therefore waited for all open writers, and keeps new ones
 * out.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_WRITERS_LOCK_H
#define SYNCSUB_STORE_WRITERS_LOCK_H

#include "nodes/pg_list.h"

extern void syncsub_writers_lock_shared(void);
extern void syncsub_writers_lock_exclusive(void);

/* Takes back one exclusive lock, under which nothing was changed. */
extern void syncsub_writers_unlock_exclusive(void);

/* Takes the exclusive lock, unless that takes longer than this. */
extern bool syncsub_writers_try_lock_exclusive(int milliseconds);

/* These tell whether this backend has the lock, for assertions. */
extern bool syncsub_writers_lock_is_ours(void);
extern bool syncsub_writers_are_locked_out(void);

/* Returns the other transactions that share the lock now. */
extern List *syncsub_open_writers(void);

/* Tells whether those have all ended, or waits until they have. */
extern bool syncsub_writers_have_ended(List *writers, bool wait);

#endif /* SYNCSUB_STORE_WRITERS_LOCK_H */
