/*-------------------------------------------------------------------------
 *
 * wait.h
 *	  Waiting until a subscription has got to a position.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_WAIT_H
#define SYNCSUB_WRITE_WAIT_H

#include "datatype/timestamp.h"

#define SYNCSUB_WAIT_FOR_ALL (-1)

/* Returns false if it is not running and at that position by the deadline. */
extern bool syncsub_subscription_wait(const char *id, int64 position,
									  TimestampTz deadline);

#endif /* SYNCSUB_WRITE_WAIT_H */
