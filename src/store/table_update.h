/*-------------------------------------------------------------------------
 *
 * table_update.h
 *	  Locking and updating a row of the extension's tables below the planner.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_TABLE_UPDATE_H
#define SYNCSUB_STORE_TABLE_UPDATE_H

#include "store/table_scan.h"

typedef enum SyncsubRowLock
{
	SYNCSUB_ROW_LOCKED,
	SYNCSUB_ROW_BUSY,	/* another transaction has it, and we did not wait */
	SYNCSUB_ROW_CHANGED /* since the scan's snapshot */
} SyncsubRowLock;

/*
 * These take a scan that stands on a row, and was begun with RowExclusiveLock.
 */
extern SyncsubRowLock syncsub_row_lock(SyncsubScan *scan, bool wait);

/*
 * Gives a locked row new values, with its constraints, indexes and AFTER
 * triggers.  A checkpoint among them must not be beyond the last position
 * drawn.
 */
extern void syncsub_row_update(SyncsubScan *scan, const Datum *values,
							   const bool *nulls);

#endif /* SYNCSUB_STORE_TABLE_UPDATE_H */
