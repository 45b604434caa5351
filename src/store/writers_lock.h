/*-------------------------------------------------------------------------
 *
 * writers_lock.h
 *	  The writers' lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_WRITERS_LOCK_H
#define SYNCSUB_STORE_WRITERS_LOCK_H

#include "nodes/pg_list.h"

/*
 * Every writer joins until its transaction ends.  Whoever holds the writers has
 * waited for all open ones, and keeps new ones out until it commits.
 */
extern void syncsub_writers_lock_shared(void);
extern void syncsub_writers_lock_exclusive(void);

/* Takes back one syncsub_writers_lock_exclusive(), under which nothing was changed. */
extern void syncsub_writers_unlock_exclusive(void);

/* Holds the writers if that takes no longer than this. */
extern bool syncsub_writers_try_lock_exclusive(int milliseconds);

/* The other transactions that have joined the writers by now. */
extern List *syncsub_open_writers(void);

/* Tells whether they have all ended, or waits until they have. */
extern bool syncsub_writers_have_ended(List *writers, bool wait);

#endif /* SYNCSUB_STORE_WRITERS_LOCK_H */
