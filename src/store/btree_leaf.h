/*-------------------------------------------------------------------------
 *
 * btree_leaf.h
 *	  Short cuts through the B-trees of the events table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_BTREE_LEAF_H
#define SYNCSUB_STORE_BTREE_LEAF_H

#include "access/nbtree.h"
#include "executor/tuptable.h"

/* While this setting is off, both short cuts leave all to the access method. */
extern bool syncsub_btree_shortcuts;

typedef enum SyncsubTail
{
	SYNCSUB_TAIL_FOUND,	 /* it is in the slot */
	SYNCSUB_TAIL_NONE,	 /* the stream has no events */
	SYNCSUB_TAIL_UNKNOWN /* it takes a scan to tell */
} SyncsubTail;

/*
 * Finds a stream's last event in the index on streams.  Takes no predicate
 * locks, so the snapshot should be a dirty one.
 */
extern SyncsubTail syncsub_leaf_find_tail(Relation table, Relation index,
										  text *stream_id, Snapshot snapshot,
										  TupleTableSlot *slot);

/*
 * Adds entries that differ only in their last column, an ascending bigint.
 * Start with zeroes but for the two relations.
 */
typedef struct SyncsubLeaf
{
	Relation table;
	Relation index;

	/* Private. */
	BTInsertStateData search;
	OffsetNumber offset;
} SyncsubLeaf;

/*
 * Returns true with a page locked, or false, with none, if the entry is left
 * to index_insert().  The values must not be null.
 */
extern bool syncsub_leaf_add(SyncsubLeaf *leaf, Datum *values, ItemPointer tid);
extern void syncsub_leaf_release(SyncsubLeaf *leaf);

#endif /* SYNCSUB_STORE_BTREE_LEAF_H */
