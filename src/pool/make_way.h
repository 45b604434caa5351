/*-------------------------------------------------------------------------
 *
 * make_way.h
 *	  Keeping workers off a subscription, or off all of them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_POOL_MAKE_WAY_H
#define SYNCSUB_POOL_MAKE_WAY_H

/*
 * Both of these wait for the batches under way, and interrupt any that take
 * long.  No other begins until the transaction ends.
 */
extern void syncsub_make_way_for_erasure(void);
extern void syncsub_make_way_for_session(int64 subscription);

/* Tells a worker whether it has to keep off. Ask again after claiming. */
extern bool syncsub_must_keep_off(int64 subscription);

/*
 * Calls a function that waits for writers.  A handler may be one of them, so
 * batches that take long are interrupted meanwhile.
 */
extern void syncsub_make_way_while(void (*wait)(void *), void *arg);

#endif /* SYNCSUB_POOL_MAKE_WAY_H */
