/*-------------------------------------------------------------------------
 *
 * replica.h
 *	  Telling whether this database is a replica of the store.
 *
 * A replica does not know the open writers, and so cannot tell which positions
 * are settled.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_REPLICA_H
#define SYNCSUB_STORE_REPLICA_H

/*
 * True on a standby, and while there is a logical subscription to the events.
 */
extern bool syncsub_is_replica(void);

/* Raises 55000 on a replica.  "what" names the refused operation. */
extern void syncsub_refuse_on_replica(const char *what);

#endif /* SYNCSUB_STORE_REPLICA_H */
