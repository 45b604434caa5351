/*-------------------------------------------------------------------------
 *
 * missed.h
 *	  Recording the events that a subscription did not get.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_MISSED_H
#define SYNCSUB_MISSED_H

#include "utils/array.h"

#include "insert.h"
#include "registry.h"

/* Misses that are being recorded.  Start with open = false. */
typedef struct SyncsubMisses
{
	bool open;
	SyncsubInsert insert;
} SyncsubMisses;

/*
 * Records a miss unless the subscription's filter rejects the event, and says
 * whether it did.  A filter that raises rejects nothing, and fails nothing.
 */
extern bool syncsub_miss(SyncsubMisses *misses,
						 SyncsubSubscription *subscription,
						 const SyncsubEvent *event, const char *reason,
						 const char *error);
extern void syncsub_misses_end(SyncsubMisses *misses);

/* Removes those of the pending misses that are still there, and returns them. */
extern ArrayType *syncsub_misses_claim(int64 subscription,
									   ArrayType *positions);

/* Turns pending misses into failed ones. */
extern void syncsub_misses_fail(int64 subscription, ArrayType *positions,
								const char *error);

/* Drops the misses at these positions, or all.  Returns how many there were. */
extern int64 syncsub_misses_forget(int64 subscription, ArrayType *positions);

#endif /* SYNCSUB_MISSED_H */
