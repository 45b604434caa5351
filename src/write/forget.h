/*-------------------------------------------------------------------------
 *
 * forget.h
 *	  Having projections forget what is erased, through their reset functions.
 *
 * An erasure calls the first three of these in order, with the cache pinned.
 * None does anything unless a subscription has such a function.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_FORGET_H
#define SYNCSUB_WRITE_FORGET_H

#include "event/event.h"
#include "store/stream.h"

/*
 * Finishes what a caller's handlers still owe.  Returns whether the stream is
 * going to be locked.
 */
extern bool syncsub_forget_prepare(void);

typedef struct SyncsubForget
{
	text *stream_id;
	List *subscriptions;
	SyncsubStream locked; /* its id is NULL if there was no need */
} SyncsubForget;

/*
 * Picks the subscriptions, and takes their locks.  The caller has the erasure
 * lock.
 */
extern SyncsubForget syncsub_forget_begin(text *stream_id);

/*
 * After the erasure, resets the stream and replays it, unless that is put off.
 */
extern void syncsub_forget_finish(SyncsubForget *forget, bool put_off);

/*
 * Warns of the projections that have had an event without a stream, which no
 * reset can reach.
 */
extern void syncsub_forget_warn(const SyncsubEvent *event);

/*
 * Raises 40001 if projections of a locked stream have been reset since the
 * snapshot, which has been checked.
 */
extern void syncsub_forget_check_snapshot(const SyncsubStream *stream);

#endif /* SYNCSUB_WRITE_FORGET_H */
