/*-------------------------------------------------------------------------
 *
 * receipt.h
 *	  The text by which a consumer names its lease.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PULL_RECEIPT_H
#define SYNCSUB_PULL_RECEIPT_H

#include "subscription/lease.h"

extern text *syncsub_receipt_make(const SyncsubLease *lease);

/*
 * Locks and reads the lease.  Raises 22023 if the text is no receipt, and SY005
 * if that is not valid.
 */
extern SyncsubLease syncsub_receipt_lock(const char *receipt);

#endif /* SYNCSUB_PULL_RECEIPT_H */
