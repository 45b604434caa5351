/*-------------------------------------------------------------------------
 *
 * mirror.h
 *	  Following rows that come in through SQL: restores, replication, erasure.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_MIRROR_H
#define SYNCSUB_MIRROR_H

/* Raises unless a change to an event will be followed by its keys. */
extern void syncsub_require_mirror(void);

#endif /* SYNCSUB_MIRROR_H */
