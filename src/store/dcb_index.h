/*-------------------------------------------------------------------------
 *
 * dcb_index.h
 *	  The index of events that take part in boundaries.
 *
 * Each such event has a row in syncsub_keys for its type and for each tag.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_DCB_INDEX_H
#define SYNCSUB_STORE_DCB_INDEX_H

#include "event/event.h"
#include "store/table_insert.h"
#include "store/table_scan.h"

/* A key is a name after one of these characters. */
#define SYNCSUB_TAG_KEY '#'
#define SYNCSUB_TYPE_KEY ':'

/* This stands for the end of a key's positions. */
#define SYNCSUB_NO_POSITION PG_INT64_MAX

/* The positions under one key, read a few at a time. */
typedef struct SyncsubPostings
{
	Datum key;
	int64 *positions;
	int count;
	int capacity;
	int next;
	bool exhausted;
} SyncsubPostings;

extern Datum syncsub_make_key(char kind, Datum name);

/* Inserts and flushes the keys of events that are stored. */
extern void syncsub_dcb_index_insert(SyncsubInsert *insert,
									 const SyncsubBatch *batch);

/* Deletes the keys of an event whose row the caller has locked. */
extern void syncsub_dcb_index_delete(const SyncsubEvent *event);

/* Deletes all keys, after the events have been truncated. */
extern void syncsub_dcb_index_delete_all(void);

/*
 * Reads the index alone, and so finds the keys of uncommitted and dead events
 * too.  Under SERIALIZABLE, that takes predicate locks as any read does.
 */
extern void syncsub_dcb_index_begin(SyncsubScan *scan);

/*
 * Returns the key's first position at or after "from", which must never go
 * down.
 */
extern int64 syncsub_dcb_index_seek(SyncsubScan *scan,
									SyncsubPostings *postings, int64 from);

/* Returns the keys of all types, as a list of text. */
extern List *syncsub_dcb_index_list_types(void);

#endif /* SYNCSUB_STORE_DCB_INDEX_H */
