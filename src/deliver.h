/*-------------------------------------------------------------------------
 *
 * deliver.h
 *	  Calling the handlers that have something due.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_DELIVER_H
#define SYNCSUB_DELIVER_H

/* Makes every delivery of the flight that is possible from here. */
extern void syncsub_deliver_due(void);

#endif /* SYNCSUB_DELIVER_H */
