/*-------------------------------------------------------------------------
 *
 * finish.h
 *	  Ending a lease: what consumers, operators and erasure do to one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PULL_FINISH_H
#define SYNCSUB_PULL_FINISH_H

#include "utils/array.h"

#define SYNCSUB_ACK_ALL (-1)

/*
 * Finishes the leased events up to a position, and renews the lease on any
 * others.
 */
extern void syncsub_pull_ack(const char *receipt, int64 up_to);

/*
 * Finishes those before a position, and counts a failure of that one.  The
 * error and the delay may be NULL.
 */
extern void syncsub_pull_nack(const char *receipt, int64 position,
							  const char *error, const int64 *retry_after);

/*
 * Has consumers try the dead letters and imported events, and sets the
 * subscription running.
 */
extern void syncsub_pull_catch_up(const char *id, bool out_of_order);

/*
 * Locks the stream's partitions, and makes the receipts for its erased events
 * invalid.  The positions may be NULL.
 */
extern void syncsub_pull_revoke(const text *stream, ArrayType *positions,
								bool deleted);

#endif /* SYNCSUB_PULL_FINISH_H */
