/*-------------------------------------------------------------------------
 *
 * own_events.h
 *	  Giving a transaction's uncommitted events to asynchronous handlers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_OWN_EVENTS_H
#define SYNCSUB_REPLAY_OWN_EVENTS_H

/*
 * Gives each running one a batch of those that it has not had, and returns the
 * number of deliveries.  No checkpoint records that, so the transaction must
 * not commit.  The cache must be pinned.
 */
extern int64 syncsub_deliver_own_events(void);

/* Returns the position up to which a subscription has had them, or 0. */
extern int64 syncsub_own_events_delivered(int64 subscription);

#endif /* SYNCSUB_REPLAY_OWN_EVENTS_H */
