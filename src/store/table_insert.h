/*-------------------------------------------------------------------------
 *
 * table_insert.h
 *	  Inserting into the extension's tables below the planner, as COPY does.
 *
 * Up to syncsub_insert_flush() no user's code runs and no transaction is
 * waited for, so the caller may hold a short lock.  Whatever users have added
 * to the table is honoured by the two steps after that.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_TABLE_INSERT_H
#define SYNCSUB_STORE_TABLE_INSERT_H

#include "executor/tuptable.h"

#include "pg/extension.h"

#define SYNCSUB_INSERT_BUFFER 128

typedef struct SyncsubInsert
{
	Relation table;
	ItemPointerData *tids; /* of the rows flushed so far */
	int64 count;
	List *id_indexes; /* the OIDs of the index on ids and of any copies */

	/* Private. */
	bool ascending; /* do rows come in the order of the indexes? */
	bool skips_nulls;
	int64 capacity;
	List *maintained; /* the OIDs of our indexes and of their copies */
	List *indexes;	  /* those of them that are open, and filled here */
	bool needs_executor;
	bool has_triggers;
	TupleTableSlot *slots[SYNCSUB_INSERT_BUFFER];
	int nslots;
	int buffered;
	Size buffered_bytes;
} SyncsubInsert;

extern void syncsub_insert_begin(SyncsubInsert *insert, SyncsubRel table);
extern void syncsub_insert_row(SyncsubInsert *insert, Datum *values,
							   bool *nulls);

/* Does all the steps for a single row. */
extern void syncsub_insert_one(SyncsubRel table, Datum *values, bool *nulls);

/*
 * Stores the rows, with their entries in the table's own indexes.  The caller's
 * locks must rule out duplicates, and the index on ids is left to the caller.
 */
extern void syncsub_insert_flush(SyncsubInsert *insert);

/* Applies users' constraints and indexes, and makes the rows visible. */
extern void syncsub_insert_end(SyncsubInsert *insert);

/*
 * Fires users' AFTER triggers.  Any code may run between the end and this: the
 * table is open, which keeps the rows from being truncated or moved.
 */
extern void syncsub_insert_close(SyncsubInsert *insert);

/*
 * Fires the AFTER triggers for a row that the caller has deleted below the
 * planner.  pg_repack learns of changes through such a trigger.
 */
extern void syncsub_row_was_deleted(Relation table, ItemPointer tid);

#endif /* SYNCSUB_STORE_TABLE_INSERT_H */
