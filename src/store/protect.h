/*-------------------------------------------------------------------------
 *
 * protect.h
 *	  Refusing statements that would change or remove rows behind the
 *	  extension's back.
 *
 * Inserting stays possible, because that is how a restore works.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_PROTECT_H
#define SYNCSUB_STORE_PROTECT_H

#include "access/htup.h"
#include "utils/relcache.h"

/*
 * Raises, unless the extension itself or logical replication makes the change.
 */
extern void syncsub_protect_table(Relation table);

/*
 * Does the same for an update of a subscription, unless that only pauses or
 * resumes it.
 */
extern void syncsub_protect_subscription(Relation table, HeapTuple old_row,
										 HeapTuple new_row);

#endif /* SYNCSUB_STORE_PROTECT_H */
