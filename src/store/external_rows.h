/*-------------------------------------------------------------------------
 *
 * external_rows.h
 *	  Following rows that come in through SQL: restores, replication, erasure.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_EXTERNAL_ROWS_H
#define SYNCSUB_STORE_EXTERNAL_ROWS_H

/* Raises unless a change to an event will be followed by its keys. */
extern void syncsub_require_mirror(void);

#endif /* SYNCSUB_STORE_EXTERNAL_ROWS_H */
