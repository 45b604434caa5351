/*-------------------------------------------------------------------------
 *
 * required.h
 *	  Making sure that required projections are as of a stream's last event.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_REQUIRED_H
#define SYNCSUB_WRITE_REQUIRED_H

/*
 * Raises unless a decider can take the locked stream's state from any required
 * projection.
 */
extern void syncsub_require_projections(const text *stream);

#endif /* SYNCSUB_WRITE_REQUIRED_H */
