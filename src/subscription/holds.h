/*-------------------------------------------------------------------------
 *
 * holds.h
 *	  The misses that hold up a stream, while the other streams go on.
 *
 * Such a miss names its stream in the column "holds".  Every later event of
 * that stream becomes a held miss in turn, and they are delivered from the
 * first on.  The column "retry_at" says when to look at the stream again.
 *
 * Only whoever has locked the stream's partition frees it.  Forgetting a miss
 * just makes it due, because a batch may be adding held events behind it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_HOLDS_H
#define SYNCSUB_SUBSCRIPTION_HOLDS_H

#include "pg/back_off.h"
#include "subscription/misses.h"

/* What a miss means for the later events of its stream. */
typedef enum SyncsubHoldKind
{
	SYNCSUB_HOLD_NONE,	/* there is no further miss */
	SYNCSUB_HOLD_VOID,	/* forgotten, or given up under "skip" */
	SYNCSUB_HOLD_READY, /* to be delivered when its turn comes */
	SYNCSUB_HOLD_FIRM	/* backing off, or waiting for a catch-up */
} SyncsubHoldKind;

/* Reads the misses that hold up streams. End it with syncsub_scan_end(). */
extern void syncsub_holds_scan(SyncsubScan *scan, Snapshot snapshot);

/* Tells whether a subscription has any. This uses up the scan. */
extern bool syncsub_holds_exist(SyncsubScan *scan, int64 subscription);

/* Goes through one stream's, in position order. */
extern void syncsub_holds_seek(SyncsubScan *scan, int64 subscription,
							   const text *stream);
extern SyncsubHoldKind syncsub_holds_next(
	SyncsubScan *scan, const SyncsubSubscription *subscription);

/* Reads the misses that are to be looked at again, the earliest first. */
extern void syncsub_holds_scan_retries(SyncsubScan *scan, int64 subscription,
									   Snapshot snapshot);

/* Tells whether the time has come for a miss that has one. */
extern bool syncsub_hold_is_due(SyncsubScan *scan);

/* Tells whether any of those is at or before a position, as last committed. */
extern bool syncsub_holds_will_retry(int64 subscription, int64 position);

/* Notes that these due misses have been looked at. Void ones cease to hold. */
extern void syncsub_holds_settle(const SyncsubSubscription *subscription,
								 ArrayType *positions);

/*
 * Makes the first miss of each of these streams due, if it is ready.  The list
 * is of "text *".
 */
extern void syncsub_holds_wake(const SyncsubSubscription *subscription,
							   List *streams, TimestampTz at);

/*
 * Has all streams looked at again, after a change of "on_error" or "exclusive".
 */
extern void syncsub_holds_recheck(int64 subscription, bool exclusive);

/* The state of a miss whose event has failed. */
typedef struct SyncsubHold
{
	const char *reason; /* NULL if there is no miss */
	SyncsubRetry retry; /* its time is 0 if there is to be no retry */

	bool repeated; /* when storing, for an event that has no miss yet */

	/* These are only stored. */
	const text *stream; /* NULL if it is not to hold that up */

	int sqlstate;
	const char *error;
} SyncsubHold;

/* Locks and reads an event's miss. */
extern SyncsubHold syncsub_hold_lock(int64 subscription, int64 position);

/*
 * Makes or changes the misses of one stream's events, but for forgotten ones.
 */
extern void syncsub_holds_store(int64 subscription, ArrayType *positions,
								SyncsubHold hold);

/* Removes those of these misses that are held or being retried. */
extern void syncsub_holds_finish(int64 subscription, ArrayType *positions);

/*
 * Has each of these held misses given out alone, since one of them may have
 * killed its consumer.
 */
extern void syncsub_holds_suspect(int64 subscription, ArrayType *positions);

/* Makes all dead letters and imported events due, for consumers to try. */
extern void syncsub_holds_release_all(int64 subscription);

#endif /* SYNCSUB_SUBSCRIPTION_HOLDS_H */
