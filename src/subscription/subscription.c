/*-------------------------------------------------------------------------
 *
 * subscription.c
 *	  A subscription in memory, and which events it matches.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/shape.h"
#include "pool/request.h"
#include "store/table_scan.h"
#include "store/upcast.h"
#include "subscription/subscription.h"

const char *const syncsub_state_names[] = {[SYNCSUB_RUNNING] = "running",
										   [SYNCSUB_PAUSED] = "paused",
										   [SYNCSUB_STOPPED] = "stopped",
										   [SYNCSUB_REBUILDING] = "rebuilding"};

SyncsubState
syncsub_state_from_text(Datum name)
{
	for (int state = 0; state < lengthof(syncsub_state_names); state++)
	{
		if (syncsub_text_is(name, syncsub_state_names[state]))
			return state;
	}
	elog(ERROR, "unrecognized subscription state \"%s\"",
		 TextDatumGetCString(name));
}

/* Returns a column's value, or zero for a null. */
static Datum
get_value(TupleTableSlot *row, const char *column)
{
	bool isnull;
	Datum value = slot_getattr(
		row, syncsub_column_number(SYNCSUB_SUBSCRIPTIONS, column) + 1, &isnull);

	return isnull ? 0 : value;
}

static char *
get_string(TupleTableSlot *row, const char *column)
{
	Datum value = get_value(row, column);

	return value ? TextDatumGetCString(value) : NULL;
}

static ArrayType *
get_array(TupleTableSlot *row, const char *column)
{
	Datum value = get_value(row, column);

	return value ? DatumGetArrayTypePCopy(value) : NULL;
}

SyncsubSubscription *
syncsub_subscription_from_row(TupleTableSlot *row)
{
	SyncsubSubscription *s = palloc(sizeof(SyncsubSubscription));
	HeapTuple tuple = ExecFetchSlotHeapTuple(row, false, NULL);

	*s = (SyncsubSubscription){
		.id = get_string(row, "id"),
		.number = DatumGetInt64(get_value(row, "number")),
		.async = !syncsub_text_is(get_value(row, "mode"), "sync"),
		.pull = syncsub_text_is(get_value(row, "mode"), "pull"),
		.state = syncsub_state_from_text(get_value(row, "state")),
		.rebuilt_by_worker = DatumGetBool(get_value(row, "replay")),
		.changed_by = HeapTupleHeaderGetXmin(tuple->t_data),

		.starts_after = DatumGetInt64(get_value(row, "starts_after")),
		.options = syncsub_options_parse(
			DatumGetJsonbP(get_value(row, "options"))),

		.handler.function.schema = get_string(row, "handler_schema"),
		.handler.function.name = get_string(row, "handler_name"),
		.handler.takes_array = DatumGetBool(get_value(row, "takes_array")),
		.handler.function.search_path = get_string(row, "search_path"),
		.handler.settings.assignments = get_array(row, "settings"),
		.type_array = get_array(row, "types"),
		.filter_text = get_string(row, "filter"),
		.predicate = get_string(row, "predicate"),
		.skips = syncsub_text_is(get_value(row, "on_error"), "skip"),
		.required = DatumGetBool(get_value(row, "required")),
		.exclusive = DatumGetBool(get_value(row, "exclusive")),
		.model = get_string(row, "model"),
	};
	if (s->pull && s->options.partitions == 0)
		s->options.partitions = SYNCSUB_PULL_PARTITIONS;

	/* Only a row that was inserted by hand lacks a handler that it needs. */
	if (!s->pull && (s->handler.function.schema == NULL ||
					 s->handler.function.name == NULL))
		s->handler.function.schema = s->handler.function.name = "";
	if (s->options.reset)
		s->reset = syncsub_function_named(s->options.reset,
										  get_string(row, "reset_path"));
	if (s->type_array)
		s->types = syncsub_names_from_array(PointerGetDatum(s->type_array));
	return s;
}

SyncsubField *
syncsub_subscription_definition(const SyncsubSubscription *subscription)
{
	const SyncsubSubscription *s = subscription;
	const SyncsubField fields[] = {
		{"handler_schema", param_string(s->handler.function.schema)},
		{"handler_name", param_string(s->handler.function.name)},
		{"takes_array", param_bool(s->handler.takes_array)},
		{"search_path", param_string(s->handler.function.search_path)},
		{"types", param_texts(s->type_array)},
		{"filter", param_string(s->filter_text)},
		{"predicate", param_string(s->predicate)},
		{"on_error", param_string(s->skips ? "skip" : "rollback")},
		{"required", param_bool(s->required)},
		{"exclusive", param_bool(s->exclusive)},
		{"model", param_string(s->model)},
		{0},
	};

	return memcpy(palloc(sizeof(fields)), fields, sizeof(fields));
}

void
syncsub_subscription_check_snapshot(const SyncsubSubscription *subscription)
{
	if (!IsolationUsesXactSnapshot() ||
		!XidInMVCCSnapshot(subscription->changed_by,
						   GetTransactionSnapshot()) ||
		TransactionIdIsCurrentTransactionId(subscription->changed_by))
		return;

	/*
	 * In a very old cache, the ID may have wrapped around and only look recent.
	 */
	if (!TransactionIdPrecedes(
			subscription->changed_by,
			XidFromFullTransactionId(ReadNextFullTransactionId())))
		return;
	syncsub_refuse_snapshot(psprintf(
		"Subscription \"%s\" has been changed, caught up or rebuilt since this transaction's snapshot.",
		subscription->id));
}

bool
syncsub_subscription_takes_type(const SyncsubSubscription *subscription,
								Datum type)
{
	return subscription->types.count == 0 ||
		   syncsub_names_contain(&subscription->types, type);
}

bool
syncsub_subscription_accepts(SyncsubSubscription *subscription,
							 const SyncsubEvent *event)
{
	SyncsubEvent today;
	bool upcast;
	bool accepts;

	if (subscription->predicate == NULL)
		return true;
	if (subscription->filter == NULL)
		subscription->filter = syncsub_filter_compile(
			subscription->predicate, GetMemoryChunkContext(subscription));
	today = *event;
	upcast = syncsub_upcast(&today);
	accepts = syncsub_filter_matches(subscription->filter, &today);
	if (upcast)
		pfree(DatumGetPointer(today.values[EVENT_DATA]));
	return accepts;
}

void
syncsub_subscription_note_change(Relation table, HeapTuple row)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(table),
													&TTSOpsHeapTuple);

	ExecStoreHeapTuple(row, slot, false);
	if (DatumGetBool(get_value(slot, "replay")) ||
		syncsub_text_is(get_value(slot, "mode"), "async"))
		syncsub_worker_interrupt_at_commit(
			DatumGetInt64(get_value(slot, "number")));
	ExecDropSingleTupleTableSlot(slot);
}

text *
syncsub_subscription_stream(const SyncsubSubscription *subscription,
							const SyncsubEvent *event)
{
	static const SyncsubEvent without_stream = {.nulls[EVENT_STREAM] = true};

	return syncsub_event_stream(subscription->exclusive ? &without_stream :
														  event);
}

int
syncsub_compare_ids(const ListCell *a, const ListCell *b)
{
	return strcmp(((SyncsubSubscription *) lfirst(a))->id,
				  ((SyncsubSubscription *) lfirst(b))->id);
}
