/*-------------------------------------------------------------------------
 *
 * collector.h
 *	  Gathering events into a batch, and deciding where it ends.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_COLLECTOR_H
#define SYNCSUB_REPLAY_COLLECTOR_H

#include "store/table_scan.h"
#include "subscription/subscription.h"

#define SYNCSUB_MAX_BATCH_SIZE 10000

/* Passing over events of other types takes time too. */
#define SYNCSUB_MAX_ROWS_READ 50000

/* Where a batch is to end, besides the bounds on its bytes and reading time. */
typedef struct SyncsubCut
{
	int size;		   /* after so many events, at the end of that write */
	bool inside_write; /* or after just so many */
	int64 before;	   /* in any case before this position, unless that is 0 */
} SyncsubCut;

typedef struct SyncsubCollector
{
	const SyncsubSubscription *subscription;
	SyncsubBatch batch;
	bool *held; /* for each event: is it not for the handler? */

	/* Must the same transaction deliver the rest of a write? */
	bool unfinished;

	int passed; /* events that are held, or have been spared by the caller */

	/* Private. */
	SyncsubCut cut;
	int capacity;
	int for_handler;
	int rows_read;
	SyncsubEvent at_limit; /* the last of the rows that it may read */
	Size bytes;
} SyncsubCollector;

extern SyncsubCollector syncsub_collector_start(
	const SyncsubSubscription *subscription, SyncsubCut cut);

/*
 * The remaining functions take a scan that stands on an event.  Call them in
 * this order.
 */
extern bool syncsub_collector_ends_before(SyncsubCollector *collector,
										  SyncsubScan *scan);
extern bool syncsub_collector_wants_type(SyncsubCollector *collector,
										 SyncsubScan *scan);

/* Returns false if the batch ends before the event after all. */
extern bool syncsub_collector_add(SyncsubCollector *collector,
								  SyncsubScan *scan, bool held);

#endif /* SYNCSUB_REPLAY_COLLECTOR_H */
