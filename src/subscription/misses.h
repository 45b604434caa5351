/*-------------------------------------------------------------------------
 *
 * misses.h
 *	  Recording the events that a subscription did not get.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_MISSES_H
#define SYNCSUB_SUBSCRIPTION_MISSES_H

#include "utils/array.h"

#include "store/table_insert.h"
#include "store/table_scan.h"
#include "subscription/subscription.h"

/* The columns of syncsub_misses, counted from zero. */
enum
{
	MISS_SUBSCRIPTION,
	MISS_POSITION,
	MISS_REASON,
	MISS_ERROR,
	MISS_REPEATED,
	MISS_HOLDS,
	MISS_SQLSTATE,
	MISS_ATTEMPTS,
	MISS_BACK_OFF,
	MISS_RETRY_AT,
	MISS_NCOLUMNS
};

typedef enum SyncsubMissKind
{
	SYNCSUB_NOT_MISSED,
	SYNCSUB_MISSED,
	SYNCSUB_FORGOTTEN
} SyncsubMissKind;

/*
 * Tells whether the event passes the filter.  If the filter raises, the event
 * passes, and the message is returned in *error unless that is NULL.
 */
extern bool syncsub_would_receive(SyncsubSubscription *subscription,
								  const SyncsubEvent *event,
								  const char **error);

/* Misses that are being recorded. */
typedef struct SyncsubMisses
{
	bool repeated;
	bool open;
	SyncsubInsert insert;
} SyncsubMisses;

/* "repeated" says that the handler has had these events before. */
static inline void
syncsub_misses_begin(SyncsubMisses *misses, bool repeated)
{
	misses->repeated = repeated;
	misses->open = false;
}

/*
 * Records a miss if the subscription would receive the event, and says so.  For
 * an asynchronous one, all but a failed miss hold up their stream.
 */
extern bool syncsub_miss(SyncsubMisses *misses,
						 SyncsubSubscription *subscription,
						 const SyncsubEvent *event, const char *reason,
						 const char *error);
extern void syncsub_misses_end(SyncsubMisses *misses);

/* The positions of misses that have been removed, in ascending order. */
typedef struct SyncsubClaimed
{
	ArrayType *all;
	ArrayType *first_deliveries; /* neither imported nor handled before */
} SyncsubClaimed;

/* Removes those of the misses that are still there. */
extern SyncsubClaimed syncsub_misses_claim(int64 subscription,
										   ArrayType *positions);

/* Does the same, and removes forgotten ones too. */
extern SyncsubClaimed syncsub_misses_claim_all(int64 subscription,
											   ArrayType *positions);

/*
 * Removes the misses in a range but for the spared ones, and if asked to, the
 * forgotten ones too.
 */
extern SyncsubClaimed syncsub_misses_claim_range(int64 subscription,
												 int64 after, int64 last,
												 ArrayType *spared,
												 bool drop_forgotten);

/* Tells whether there is a miss at a position, as last committed. */
extern bool syncsub_misses_contain(int64 subscription, int64 position);

/* Turns pending misses into failed ones. */
extern void syncsub_misses_fail(int64 subscription, ArrayType *positions,
								const char *error);

/* Drops the misses at these positions, or all.  Returns how many there were. */
extern int64 syncsub_misses_forget(int64 subscription, ArrayType *positions);

/* Deletes the forgotten misses that are no longer needed. */
extern void syncsub_misses_purge_forgotten(int64 subscription);

/*
 * Clears the error texts that may quote these events, in every subscription,
 * and if asked to, drops their misses.
 */
extern void syncsub_misses_scrub(ArrayType *positions, bool drop);

/* These delete subscriptions' misses.  The first spares any that are in use. */
extern void syncsub_misses_delete_idle(ArrayType *subscriptions);
extern void syncsub_misses_delete_all(ArrayType *subscriptions);

extern void syncsub_misses_truncate(void);

/* Counts the misses, and gives the position of the last. */
extern int64 syncsub_misses_count(int64 subscription, int64 *last);

/* Returns the position of the first failed miss in a range, or else its end. */
extern int64 syncsub_misses_next_failed(int64 subscription, int64 after,
										int64 up_to);

/* Reads the misses after a position; the next one is 0 at the end. */
extern void syncsub_misses_scan(SyncsubScan *scan, int64 subscription,
								int64 after, Snapshot snapshot);
extern int64 syncsub_misses_next(SyncsubScan *scan);

/* Moves such a scan to one position. */
extern SyncsubMissKind syncsub_misses_find(SyncsubScan *scan,
										   int64 subscription, int64 position);

/*
 * Moves it to the first miss of any kind from a position on.  Returns its
 * position, or PG_INT64_MAX.
 */
extern int64 syncsub_misses_skip_to(SyncsubScan *scan, int64 subscription,
									int64 position);

/*
 * Call this before reading misses that may then be changed.  Taking their
 * indexes' locks first could deadlock with a REINDEX.
 */
extern void syncsub_misses_lock_table(void);

/*
 * Waits for any delivery of the misses of some streams, and keeps others off
 * them.  The list is of "text *".  Returns whether there are any.
 */
extern bool syncsub_misses_hold_streams(int64 subscription, List *streams);

/*
 * Locks those, but returns false instead of waiting.  A delivery's handler may
 * write to its stream, so use this with a stream's lock.
 */
extern bool syncsub_misses_try_lock_streams(int64 subscription, List *streams);

#endif /* SYNCSUB_SUBSCRIPTION_MISSES_H */
