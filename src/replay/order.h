/*-------------------------------------------------------------------------
 *
 * order.h
 *	  Checking that a catch-up would keep the order of events.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_ORDER_H
#define SYNCSUB_REPLAY_ORDER_H

#include "subscription/partitions.h"
#include "subscription/subscription.h"

/*
 * Raises if the handler has seen an event that must come after a missed one.
 * It has seen none beyond these checkpoints.
 */
extern void syncsub_check_order(SyncsubSubscription *subscription,
								const SyncsubPartitions *seen);

#endif /* SYNCSUB_REPLAY_ORDER_H */
