/*-------------------------------------------------------------------------
 *
 * subscribe.c
 *	  Declaring subscriptions.
 *
 * A definition changes only while writers are locked out, so every write sees
 * either the old one or the new one from its start to its commit.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "pg/xact.h"
#include "pool/make_way.h"
#include "pool/request.h"
#include "store/position.h"
#include "store/writers_lock.h"
#include "subscription/cache.h"
#include "subscription/catalog.h"
#include "subscription/checkpoint.h"
#include "subscription/holds.h"
#include "subscription/lifecycle.h"
#include "subscription/misses.h"
#include "subscription/model.h"
#include "subscription/partitions.h"
#include "subscription/reset.h"
#include "subscription/subscribe.h"

static void
check_options(const SyncsubSubscription *subscription)
{
	if (subscription->required && subscription->skips)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a required subscription cannot skip errors"));
	if (subscription->required && subscription->async)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a required subscription cannot be asynchronous"));
	if (subscription->exclusive && subscription->pull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a pull subscription cannot be exclusive"),
				errdetail("It keeps order only within each stream."));
}

static void
check_partitions(const SyncsubSubscription *subscription, int partitions)
{
	if (subscription->exclusive && partitions > 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"subscription \"%s\" cannot both be exclusive and have partitions",
				subscription->id),
			errdetail("Partitions keep order only within each stream."));
}

/* Raises if a subscription with this id exists and may not be replaced. */
static SyncsubComparison
compare_with_stored(const SyncsubSubscription *subscription, bool replace)
{
	SyncsubComparison stored = syncsub_catalog_compare(subscription);

	if (stored.exists && !replace)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("subscription \"%s\" already exists", subscription->id),
				errhint("Pass replace => true to change its definition."));
	if (stored.exists && !stored.same_mode)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the mode of subscription \"%s\" cannot be replaced",
					   subscription->id),
				errhint("Cancel it, and subscribe again."));
	return stored;
}

/*
 * A pause or stop must never wait for writers, nor writers for it.  If we held
 * one of these locks while waiting for the other, we would link them.  So we do
 * that only if a pause or stop is open already.
 */
static void
lock_writers_and_rows(void *arg)
{
	const SyncsubSubscription *subscription = arg;

	syncsub_writers_lock_exclusive();
	if (syncsub_model_try_lock(subscription->model) &&
		syncsub_catalog_lock_if_exists(subscription->id, false))
		return;
	syncsub_writers_unlock_exclusive();
	syncsub_model_lock(subscription->model, true);
	syncsub_catalog_lock_if_exists(subscription->id, true);
	syncsub_writers_lock_exclusive();
}

static void
create(SyncsubSubscription *subscription, bool model_is_stopped)
{
	/* With writers locked out, this marks the moment of subscribing. */
	int64 now = syncsub_position_last();

	Assert(syncsub_writers_are_locked_out());
	subscription->starts_after = subscription->rebuilt_by_worker ? 0 : now;

	/* Consumers replay simply by starting from the beginning. */
	subscription->rebuilt_by_worker &= !subscription->pull;
	subscription->state = model_is_stopped ? SYNCSUB_STOPPED : SYNCSUB_RUNNING;
	if (subscription->rebuilt_by_worker)
		subscription->state = SYNCSUB_REBUILDING;
	syncsub_catalog_insert(subscription);
	if (!subscription->rebuilt_by_worker && !subscription->async)
		return;

	syncsub_checkpoint_create(subscription->number, subscription->starts_after,
							  now);
	if (subscription->pull)
		syncsub_partitions_replace(subscription->number,
								   SYNCSUB_PULL_PARTITIONS);
	else
		syncsub_worker_request();
}

static bool
takes_more_types(const SyncsubSubscription *old,
				 const SyncsubSubscription *changed)
{
	SyncsubNames types;

	if (changed->type_array == NULL)
		return old->type_array != NULL;
	types = syncsub_names_from_array(PointerGetDatum(changed->type_array));
	for (int i = 0; i < types.count; i++)
	{
		if (!syncsub_subscription_takes_type(old, types.names[i]))
			return true;
	}
	return false;
}

static void
warn_of_option(const char *id, const char *option)
{
	ereport(
		WARNING, errmsg("subscription \"%s\" is no longer %s", id, option),
		errhint(
			"A replacement has only the options that it is given. Pass %s => true to keep this one.",
			option));
}

/*
 * These changes are easily made by mistake, and nothing else would show them.
 */
static void
warn_of_replacement(const SyncsubSubscription *old,
					const SyncsubSubscription *changed)
{
	bool other_filter = old->predicate &&
						(changed->predicate == NULL ||
						 strcmp(old->predicate, changed->predicate) != 0);

	if (old->required && !changed->required)
		warn_of_option(old->id, "required");
	if (old->exclusive && !changed->exclusive)
		warn_of_option(old->id, "exclusive");
	if (other_filter || takes_more_types(old, changed))
		ereport(
			WARNING,
			errmsg("subscription \"%s\" now has %s, and may need a rebuild",
				   old->id, other_filter ? "another filter" : "more types"),
			errdetail(
				"Stored events that match only now are neither delivered nor listed as missed."),
			old->pull ? 0 : errhint("syncsub_rebuild() delivers them."));
}

static void
replace_definition(const SyncsubSubscription *changed)
{
	const SyncsubSubscription *old = syncsub_cache_find_id(changed->id);
	int64 number = old->number;
	bool changes_holds = old->async && ((changed->skips && !old->skips) ||
										changed->exclusive != old->exclusive);

	int64 last_miss;

	check_partitions(changed, old->options.partitions);
	if (changed->required && !old->required &&
		syncsub_misses_count(number, &last_miss) > 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"subscription \"%s\" cannot become required while it has missed events",
				changed->id),
			errhint("Deliver them with syncsub_catch_up() first."));
	old = syncsub_cache_find(number);
	warn_of_replacement(old, changed);
	syncsub_catalog_replace(changed);
	if (changes_holds)
	{
		syncsub_make_way_for_session(number);
		syncsub_holds_recheck(number, changed->exclusive);
	}
}

void
syncsub_subscription_declare(SyncsubSubscription *subscription, bool replace)
{
	SyncsubModel model;
	SyncsubComparison stored;

	check_options(subscription);
	if (compare_with_stored(subscription, replace).same_definition)
		return;

	/* A fixed snapshot would hide the writers' events from a backfill. */
	syncsub_require_read_committed("subscribing");

	/* We may have waited for another subscriber, so compare again. */
	syncsub_make_way_while(lock_writers_and_rows, subscription);
	stored = compare_with_stored(subscription, replace);
	if (stored.same_definition)
		return;

	model = syncsub_model_lock(subscription->model, true);
	syncsub_model_require_open(model);
	syncsub_lifecycle_sweep();
	if (!subscription->pull &&
		get_func_rettype(subscription->handler.function.oid) == BOOLOID)
		ereport(
			WARNING,
			errmsg("the result of handler \"%s\" is ignored",
				   subscription->handler.function.name),
			errhint(
				"To refuse an event, raise an error instead of returning false."));
	if (stored.exists)
		replace_definition(subscription);
	else
		create(subscription, model.state == SYNCSUB_MODEL_STOPPED);
}

Jsonb *
syncsub_subscription_configure(const char *id, Jsonb *options)
{
	SyncsubOptions given = syncsub_options_parse(options);
	bool names_reset = getKeyJsonValueFromContainer(&options->root, "reset",
													strlen("reset"),
													NULL) != NULL;
	SyncsubFunction reset;
	const SyncsubSubscription *subscription;
	int64 number;

	(void) syncsub_catalog_lock(id, &number);
	subscription = syncsub_cache_find(number);
	if (!subscription->async && JB_ROOT_COUNT(options) > (names_reset ? 1 : 0))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"subscription \"%s\" is synchronous, and has no option but \"reset\"",
				id));
	if (subscription->pull && given.timeout_ms != SYNCSUB_DEFAULT_TIMEOUT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a pull subscription has no option \"timeout\""),
				errhint("Pass a lease to syncsub_receive()."));
	if (subscription->pull && given.reset)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a pull subscription has no option \"reset\""));
	check_partitions(subscription, given.partitions);
	if (given.reset)
		reset = syncsub_reset_define(given.reset);
	return syncsub_catalog_merge_options(number, options,
										 given.reset ? &reset : NULL);
}
