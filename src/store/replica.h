/*-------------------------------------------------------------------------
 *
 * replica.h
 *	  Telling the server that events are written on from its replicas.
 *
 * Only there are the open writers known, and so which positions are settled.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_REPLICA_H
#define SYNCSUB_STORE_REPLICA_H

/* False on a standby, and while a logical subscription brings in the events. */
extern bool syncsub_at_origin(void);

/* Raises 55000 otherwise, naming what it is that needs it. */
extern void syncsub_refuse_on_replica(const char *what);

#endif /* SYNCSUB_STORE_REPLICA_H */
