/*-------------------------------------------------------------------------
 *
 * receive.h
 *	  Giving events to a consumer.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PULL_RECEIVE_H
#define SYNCSUB_PULL_RECEIVE_H

#include "datatype/timestamp.h"

#include "event/event.h"

/* Takes one event of the batch. */
typedef void (*SyncsubDeliverySink)(text *receipt, int attempt, bool replaying,
									SyncsubEvent *event, void *arg);

typedef struct SyncsubReceive
{
	const char *id;
	int64 max_count;
	int64 lease_microseconds;
	TimestampTz deadline;
	SyncsubDeliverySink sink;
	void *arg;
} SyncsubReceive;

/*
 * Leases the next events of one partition.  If there are none, it waits for
 * some until the deadline.
 */
extern void syncsub_pull_receive(const SyncsubReceive *request);

#endif /* SYNCSUB_PULL_RECEIVE_H */
