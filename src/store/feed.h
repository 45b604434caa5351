/*-------------------------------------------------------------------------
 *
 * feed.h
 *	  Reading all events in position order, without ever skipping one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_FEED_H
#define SYNCSUB_STORE_FEED_H

#include "store/table_scan.h"

/* A writer calls this just before it draws positions, after any wait. */
extern void syncsub_feed_hold_back(void);

/* No event will ever appear at or below this position.  Raises on a replica. */
extern int64 syncsub_feed_head(void);

/* An earlier head, which costs nothing to learn. */
extern int64 syncsub_feed_known_head(void);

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

#endif /* SYNCSUB_STORE_FEED_H */
