/*-------------------------------------------------------------------------
 *
 * worker_start.h
 *	  Making sure that a background worker is there when there is work.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_WORKER_START_H
#define SYNCSUB_SUBSCRIPTION_WORKER_START_H

/*
 * Starts this database's worker unless it is running, and keeps it from leaving
 * until this transaction has ended.  Never raises for want of a worker.
 */
extern void syncsub_worker_request(void);

/* Does the same if any subscription is fed by the worker. */
extern void syncsub_worker_request_if_needed(void);

extern bool syncsub_worker_is_running(void);

/* Asks the postmaster for a worker.  False if no slot is free. */
extern bool syncsub_worker_launch(Oid database);

/* For the worker: becomes this database's only one, if there is none. */
extern bool syncsub_worker_try_lock(void);

/*
 * For the worker: releases the worker lock.  Whoever found it taken is by now
 * either seen by syncsub_worker_is_requested(), or has committed its work.
 */
extern void syncsub_worker_unlock(void);
extern bool syncsub_worker_is_requested(void);

#endif /* SYNCSUB_SUBSCRIPTION_WORKER_START_H */
