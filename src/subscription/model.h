/*-------------------------------------------------------------------------
 *
 * model.h
 *	  The table of models, which are named groups of subscriptions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_MODEL_H
#define SYNCSUB_SUBSCRIPTION_MODEL_H

typedef enum SyncsubModelState
{
	SYNCSUB_MODEL_RUNNING,
	SYNCSUB_MODEL_STOPPED,
	SYNCSUB_MODEL_SHUTDOWN
} SyncsubModelState;

typedef struct SyncsubModel
{
	const char *name;
	SyncsubModelState state;
	TransactionId changed_by; /* the one that last stopped or started it */
} SyncsubModel;

/* Locks a model, shared or not, and reads it.  Raises if it is unknown. */
extern SyncsubModel syncsub_model_lock(const char *model, bool shared);

/*
 * Takes the shared lock if there is a row.  Returns false if that means
 * waiting.
 */
extern bool syncsub_model_try_lock(const char *model);

/* Raises if the model has been shut down. */
extern void syncsub_model_require_open(SyncsubModel model);

/*
 * Returns false if the locked model is in that state already, or has been shut
 * down.
 */
extern bool syncsub_model_set_state(SyncsubModel model,
									SyncsubModelState state);

/* Makes an empty, running model.  Raises if the name is in use. */
extern void syncsub_model_create(const char *model);

#endif /* SYNCSUB_SUBSCRIPTION_MODEL_H */
