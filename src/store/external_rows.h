/*-------------------------------------------------------------------------
 *
 * external_rows.h
 *	  Following rows that are changed through SQL, as in a restore.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_EXTERNAL_ROWS_H
#define SYNCSUB_STORE_EXTERNAL_ROWS_H

#include "access/htup.h"

#include "event/event.h"
#include "pg/shape.h"

/*
 * Keeps syncsub_keys in step with a row of syncsub_events.  Either may be NULL.
 */
extern void syncsub_mirror_event(HeapTuple old_row, HeapTuple new_row);

/*
 * Moves a sequence on to the position or number in a new row, because logical
 * replication carries no sequences.
 */
extern void syncsub_advance_past_row(SyncsubRel table, Relation relation,
									 HeapTuple row);

/*
 * Keeps readers and handlers from running ahead of a row that is being
 * inserted, and raises if they may have.  Returns true and fills in *event for
 * a new event that comes from neither a restore nor a publisher, which bring
 * their own misses.
 */
extern bool syncsub_hold_back_for_row(SyncsubRel table, Relation relation,
									  HeapTuple row, SyncsubEvent *event);

#endif /* SYNCSUB_STORE_EXTERNAL_ROWS_H */
