/*-------------------------------------------------------------------------
 *
 * announce.h
 *	  Telling the pool of timers that nobody has scheduled here.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_POOL_ANNOUNCE_H
#define SYNCSUB_POOL_ANNOUNCE_H

/*
 * Has a worker come in time for the database's first timer, once in each
 * session.  A copy of a database, or a replica that has taken over, has timers
 * of which the pool knows nothing.
 */
extern void syncsub_announce_timers(void);

#endif /* SYNCSUB_POOL_ANNOUNCE_H */
