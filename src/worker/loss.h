/*-------------------------------------------------------------------------
 *
 * loss.h
 *	  Treating a batch that killed its worker like any other that fails.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WORKER_LOSS_H
#define SYNCSUB_WORKER_LOSS_H

#include "pool/seat.h"

/* Call this once, after connecting. */
extern void syncsub_loss_prepare(void);

/* Records another worker's death as a failure, in the current transaction. */
extern void syncsub_loss_record(SyncsubLoss loss);

#endif /* SYNCSUB_WORKER_LOSS_H */
