/*-------------------------------------------------------------------------
 *
 * contract.h
 *	  The SQLSTATEs and limits that users can rely on.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_CONTRACT_H
#define SYNCSUB_PG_CONTRACT_H

#define ERRCODE_SYNCSUB_WRONG_VERSION MAKE_SQLSTATE('S', 'Y', '0', '0', '1')
#define ERRCODE_SYNCSUB_ID_USED MAKE_SQLSTATE('S', 'Y', '0', '0', '2')
#define ERRCODE_SYNCSUB_CONDITION_FAILED MAKE_SQLSTATE('S', 'Y', '0', '0', '3')
#define ERRCODE_SYNCSUB_STORED_BUT_FAILED MAKE_SQLSTATE('S', 'Y', '0', '0', '4')
#define ERRCODE_SYNCSUB_RECEIPT_SPENT MAKE_SQLSTATE('S', 'Y', '0', '0', '5')

/* This limits any name, because two of them must fit in one B-tree entry. */
#define SYNCSUB_MAX_NAME_BYTES 1000

/* This limits the tags of one event. */
#define SYNCSUB_MAX_TAGS 100

/* This limits one call, with the events that its handlers write. */
#define SYNCSUB_MAX_EVENTS 1000000

#define SYNCSUB_MAX_QUERY_ITEMS 1000

/* This leaves positions enough, and keeps them exact in a JSON number. */
#define SYNCSUB_MAX_SKIPPED_POSITION (INT64CONST(1) << 52)

#endif /* SYNCSUB_PG_CONTRACT_H */
