/*-------------------------------------------------------------------------
 *
 * lookup.h
 *	  Finding events by their id.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_LOOKUP_H
#define SYNCSUB_STORE_LOOKUP_H

#include "utils/tuplestore.h"

/*
 * Adds the events with an id to a result, as the active snapshot sees them.  A
 * NULL source means any.
 */
extern void syncsub_lookup_events(const text *id, const text *source,
								  Tuplestorestate *result);

#endif /* SYNCSUB_STORE_LOOKUP_H */
