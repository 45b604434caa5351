/*-------------------------------------------------------------------------
 *
 * feed.h
 *	  Reading all events in position order, without ever skipping one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_FEED_H
#define SYNCSUB_STORE_FEED_H

#include "datatype/timestamp.h"
#include "utils/tuplestore.h"

#include "store/table_scan.h"

typedef struct SyncsubFeed
{
	SyncsubScan scan; /* has the current event */
	int64 position;	  /* everything up to here has been read */
	bool blocked;	  /* by an event that a fixed snapshot cannot see */

	/* Private. */
	int64 head;
	SyncsubScan latest;
	int64 latest_position;
} SyncsubFeed;

/* Reads the events after a position, up to a head that was found before. */
extern void syncsub_feed_begin(SyncsubFeed *feed, int64 after, int64 head);
extern bool syncsub_feed_next(SyncsubFeed *feed);
extern void syncsub_feed_end(SyncsubFeed *feed);

/*
 * Adds the next events to a result, of the given types or with NULL of all.  If
 * there are none, it waits for one, until the deadline at most.
 */
extern void syncsub_feed_read(int64 after, int64 max_count, ArrayType *types,
							  TimestampTz deadline, Tuplestorestate *result);

/*
 * Returns the position of the last committed event, whatever the snapshot, or
 * 0.
 */
extern int64 syncsub_feed_last_committed(void);

/*
 * Names the event at a position for a message, or returns NULL if there is
 * none.
 */
extern char *syncsub_feed_describe(int64 position);

/*
 * Returns the last position of the write that has this one, or this one if it
 * has no event.
 */
extern int64 syncsub_feed_end_of_write(int64 position);

#endif /* SYNCSUB_STORE_FEED_H */
