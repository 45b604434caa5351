/*-------------------------------------------------------------------------
 *
 * model.h
 *	  The table of models, which are named groups of subscriptions.
 *
 * A model's state is "running", "stopped" or "shutdown".
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_MODEL_H
#define SYNCSUB_SUBSCRIPTION_MODEL_H

/* Locks a model, shared or not, and returns its state.  Raises if unknown. */
extern char *syncsub_model_lock(const char *model, bool shared);

/* Takes the shared lock if there is a row.  Returns false if that means waiting. */
extern bool syncsub_model_try_lock(const char *model);

/* Raises if the model, which is in this state, has been shut down. */
extern void syncsub_model_require_open(const char *model, const char *state);

/* Returns false if the model is in that state already, or has been shut down. */
extern bool syncsub_model_set_state(const char *model, const char *state);

/* Makes an empty, running model.  Raises if the name is in use. */
extern void syncsub_model_create(const char *model);

#endif /* SYNCSUB_SUBSCRIPTION_MODEL_H */
