/*-------------------------------------------------------------------------
 *
 * id.h
 *	  Generated event ids, which need no index.
 *
 * A generated id is a version 7 UUID that carries the time at which its event
 * was recorded and the low bits of the event's position.  It can therefore be
 * found through the index on position, and the index on ids leaves it out.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_ID_H
#define SYNCSUB_EVENT_ID_H

#include "datatype/timestamp.h"

/* Positions that differ by a multiple of this look the same in an id. */
#define SYNCSUB_ID_POSITION_RANGE (INT64CONST(1) << 40)

extern text *syncsub_generate_id(int64 position, TimestampTz recorded_at);

/* The lowest position that the id could have been generated for, or -1. */
extern int64 syncsub_id_position(const text *id);

/* Does the id have the form of one generated for this position and time? */
extern bool syncsub_id_fits(const text *id, int64 position,
							TimestampTz recorded_at);

/* The id of a command's nth event: a version 8 UUID, made by hashing. */
extern text *syncsub_derive_id(const text *command_id, int n);

#endif /* SYNCSUB_EVENT_ID_H */
