/*-------------------------------------------------------------------------
 *
 * sieve.h
 *	  Sorting out the events of the feed that are not to go to the handler now.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_SIEVE_H
#define SYNCSUB_REPLAY_SIEVE_H

#include "subscription/holds.h"

typedef enum SyncsubVerdict
{
	SYNCSUB_DELIVER,
	SYNCSUB_HOLD, /* an earlier miss holds up its stream */
	SYNCSUB_SPARE /* it has a miss already, which is to stay */
} SyncsubVerdict;

/* All fields are private. */
typedef struct SyncsubSieve
{
	const SyncsubSubscription *subscription;
	int64 after;

	SyncsubScan misses;
	int64 next_miss;
	SyncsubScan holds;
	HTAB *streams; /* NULL if no stream is held up */
} SyncsubSieve;

/*
 * Begins with the events after a position.  They must be tested in ascending
 * order.
 */
extern void syncsub_sieve_begin(SyncsubSieve *sieve,
								const SyncsubSubscription *subscription,
								int64 after);
extern SyncsubVerdict syncsub_sieve_test(SyncsubSieve *sieve,
										 SyncsubScan *event);
extern void syncsub_sieve_end(SyncsubSieve *sieve);

/* An entry of a hash table: the stream's events wait from this position on. */
typedef struct SyncsubHeldStream
{
	text *stream;
	int64 from;
} SyncsubHeldStream;

#endif /* SYNCSUB_REPLAY_SIEVE_H */
