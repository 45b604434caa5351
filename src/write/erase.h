/*-------------------------------------------------------------------------
 *
 * erase.h
 *	  Erasing events, or parts of them, with all that quotes them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_ERASE_H
#define SYNCSUB_WRITE_ERASE_H

#include "utils/jsonb.h"

/*
 * Returns false if no event has the position.  The context is the SQL
 * function's fn_mcxt.
 */
extern bool syncsub_erase_parts(int64 position, Jsonb *changes,
								MemoryContext statement);

/* Returns the number of events that the stream had. */
extern int64 syncsub_erase_stream(text *stream_id);

/*
 * Positions go on rising afterwards, so checkpoints and consumers stay right.
 */
extern void syncsub_erase_everything(void);

#endif /* SYNCSUB_WRITE_ERASE_H */
