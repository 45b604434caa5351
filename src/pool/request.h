/*-------------------------------------------------------------------------
 *
 * request.h
 *	  Calling for a worker.
 *
 * No function here raises for want of one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_POOL_REQUEST_H
#define SYNCSUB_POOL_REQUEST_H

#include "datatype/timestamp.h"

/*
 * Has the work of all databases taken up again, if that has not happened since
 * the server started.
 */
extern void syncsub_pool_start(void);

/*
 * Calls a worker when this transaction, which changes what there is to do, has
 * ended.
 */
extern void syncsub_worker_request(void);

/* Tells whether such a transaction is open, or prepared. */
extern bool syncsub_worker_is_requested(void);

/*
 * Does the same for a write, with the position of its last event that a worker
 * is to deliver, or 0.
 */
extern void syncsub_worker_request_for_write(int64 wanted);

/*
 * A worker is called this long before a timer is due, so that it has started by
 * then.
 */
#define SYNCSUB_TIMER_LEAD_MS 100

/*
 * These have a worker come in time for a timer that this transaction stores, or
 * for one that is committed.
 */
extern void syncsub_worker_request_for_timer(TimestampTz time);
extern void syncsub_worker_expect_timer(TimestampTz time);

/* Interrupts the subscription's batches once this transaction has committed. */
extern void syncsub_worker_interrupt_at_commit(int64 subscription);

/*
 * Calls a worker now, and has it bring all checkpoints up to date.  Returns
 * false if none has been free for a while.
 */
extern bool syncsub_worker_ask(void);

#endif /* SYNCSUB_POOL_REQUEST_H */
