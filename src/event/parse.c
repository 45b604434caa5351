/*-------------------------------------------------------------------------
 *
 * parse.c
 *	  Turning the JSON that a writer passes into events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "event/cloudevent.h"
#include "event/json_input.h"
#include "event/parse.h"
#include "pg/contract.h"

static const struct
{
	const char *key;
	SyncsubColumn column;
} input_keys[] = {
	{"type", EVENT_TYPE},		  {"data", EVENT_DATA},
	{"metadata", EVENT_METADATA}, {"id", EVENT_ID},
	{"tags", EVENT_TAGS},		  {"source", EVENT_SOURCE},
	{"subject", EVENT_SUBJECT},	  {"time", EVENT_TIME},
};

/* These are the keys themselves, and then what other stores call them. */
static const SyncsubAlias aliases[] = {
	{"type", "type"},		 {"data", "data"},		 {"metadata", "metadata"},
	{"tags", "tags"},		 {"id", "id"},			 {"source", "source"},
	{"subject", "subject"},	 {"time", "time"},		 {"event_type", "type"},
	{"name", "type"},		 {"kind", "type"},		 {"payload", "data"},
	{"body", "data"},		 {"event_data", "data"}, {"meta", "metadata"},
	{"headers", "metadata"}, {"event_id", "id"},	 {"message_id", "id"},
	{"uuid", "id"},			 {"timestamp", "time"},	 {"created_at", "time"},
	{"occurred_at", "time"}, {NULL, NULL},
};

static Datum
parse_tags(const SyncsubPlace *place, JsonbValue *value)
{
	Datum *tags;
	int count = syncsub_input_names(place, value, SYNCSUB_MAX_TAGS, &tags);

	return PointerGetDatum(
		construct_array(tags, count, TEXTOID, -1, false, TYPALIGN_INT));
}

static Datum
parse_data(JsonbValue *value)
{
	Jsonb *data = JsonbValueToJsonb(value);

	/* A value that was not binary has been built in a far larger buffer. */
	if (value->type != jbvBinary)
	{
		Datum copy = datumCopy(JsonbPGetDatum(data), false, -1);

		pfree(data);
		return copy;
	}
	return JsonbPGetDatum(data);
}

static Datum
parse_column(const SyncsubPlace *place, SyncsubColumn column, JsonbValue *value)
{
	switch (column)
	{
		case EVENT_METADATA:
			if (!syncsub_json_is_object(value))
				syncsub_refuse_value(place, value, "an object");
			return JsonbPGetDatum(JsonbValueToJsonb(value));
		case EVENT_DATA:
			return parse_data(value);
		case EVENT_TAGS:
			return parse_tags(place, value);
		case EVENT_TIME:
			return syncsub_input_time(place, value);
		case EVENT_SUBJECT:
			return syncsub_input_text(place, value);
		default:
			return syncsub_input_name(place, value);
	}
}

/* Returns the key's column, or EVENT_NCOLUMNS for none, and notes the key. */
static SyncsubColumn
find_column(SyncsubPlace *place, const JsonbValue *key)
{
	for (int i = 0; i < lengthof(input_keys); i++)
	{
		if (syncsub_json_equals(key, input_keys[i].key))
		{
			place->key = input_keys[i].key;
			return input_keys[i].column;
		}
	}
	return EVENT_NCOLUMNS;
}

static void
parse_pair(SyncsubPlace place, const JsonbValue *key, JsonbValue *value,
		   SyncsubEvent *event)
{
	SyncsubColumn column = find_column(&place, key);

	if (column == EVENT_NCOLUMNS)
		syncsub_refuse_key(&place, key, aliases);
	else if (value->type != jbvNull || column == EVENT_DATA)
		syncsub_event_set(event, column, parse_column(&place, column, value));
}

static void
require_key(const SyncsubPlace *place, const SyncsubEvent *event,
			SyncsubColumn column, const char *key)
{
	if (event->nulls[column])
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s has no \"%s\"", syncsub_describe_place(place), key));
}

static JsonbValue *
find_value(const JsonbValue *object, const char *key, JsonbValue *buffer)
{
	return getKeyJsonValueFromContainer(object->val.binary.data, key,
										(int) strlen(key), buffer);
}

/* Some senders write "specVersion". */
static bool
is_specversion(const JsonbValue *key)
{
	return syncsub_json_equals(key, "specversion") ||
		   syncsub_json_equals(key, "specVersion");
}

/*
 * Some senders write an empty string for an optional attribute that they do not
 * have.
 */
static bool
is_left_blank(SyncsubColumn column, const JsonbValue *value)
{
	return (column == EVENT_SUBJECT || column == EVENT_TIME) &&
		   value->type == jbvString && value->val.string.len == 0;
}

/* The attributes that have a column are read as in any event. */
static void
parse_cloudevent(SyncsubPlace place, const JsonbValue *object,
				 JsonbIterator *iterator, SyncsubEvent *event)
{
	JsonbParseState *metadata = NULL;
	JsonbValue key;
	JsonbValue value;
	bool is_binary = find_value(object, "data_base64", &value) &&
					 value.type != jbvNull;

	event->nulls[EVENT_SOURCE] = true;
	while (syncsub_input_next_pair(&iterator, &key, &value))
	{
		SyncsubColumn column = find_column(&(SyncsubPlace){0}, &key);

		if (is_specversion(&key))
		{
			if (value.type != jbvString || !syncsub_json_equals(&value, "1.0"))
				ereport(
					ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"specversion\" in %s must be the string \"1.0\"",
						   syncsub_describe_place(&place)));
		}
		else if (column == EVENT_NCOLUMNS || column == EVENT_TAGS ||
				 column == EVENT_METADATA || is_left_blank(column, &value))
			syncsub_cloudevent_keep(place, &key, &value, &metadata);
		else if (column != EVENT_DATA || !is_binary)
			parse_pair(place, &key, &value, event);
		else if (value.type != jbvNull)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s has both \"data\" and \"data_base64\"",
						   syncsub_describe_place(&place)));
	}
	require_key(&place, event, EVENT_ID, "id");
	require_key(&place, event, EVENT_SOURCE, "source");
	if (metadata)
		syncsub_event_set(
			event, EVENT_METADATA,
			parse_data(pushJsonbValue(&metadata, WJB_END_OBJECT, NULL)));
}

static void
parse_event(SyncsubPlace place, JsonbValue *object, SyncsubEvent *event)
{
	JsonbIterator *iterator = syncsub_input_object(&place, object);
	JsonbValue key;
	JsonbValue value;

	if (find_value(object, "specversion", &value) ||
		find_value(object, "specVersion", &value))
		parse_cloudevent(place, object, iterator, event);
	else
	{
		while (syncsub_input_next_pair(&iterator, &key, &value))
			parse_pair(place, &key, &value, event);
	}
	require_key(&place, event, EVENT_TYPE, "type");
}

SyncsubBatch
syncsub_parse_events(Jsonb *input)
{
	JsonbValue root = syncsub_json_root(input);
	SyncsubPlace place = {.noun = "event", .count = 1};
	SyncsubEvent defaults = {0};
	SyncsubEvent *events;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue element;

	if (root.type != jbvBinary)
		syncsub_refuse_value(&(SyncsubPlace){.noun = "events"}, &root,
							 "an object or an array of objects");
	if (syncsub_json_is_array(&root))
		place.count = (int) JB_ROOT_COUNT(input);
	if (place.count > SYNCSUB_MAX_EVENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many events in one call"),
				errdetail("There are %d, and the limit is %d.", place.count,
						  SYNCSUB_MAX_EVENTS));

	memset(defaults.nulls, true, sizeof(defaults.nulls));
	syncsub_event_set(&defaults, EVENT_TAGS,
					  PointerGetDatum(construct_empty_array(TEXTOID)));
	syncsub_event_set(&defaults, EVENT_SOURCE, CStringGetTextDatum("syncsub"));
	events = palloc(sizeof(SyncsubEvent) * place.count);

	if (syncsub_json_is_object(&root) && JB_ROOT_COUNT(input) == 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("event 1 of 1 has no \"type\""),
			errhint(
				"If this was an empty array, the driver sent it as a PostgreSQL array. Encode it as JSON first."));
	if (syncsub_json_is_object(&root))
	{
		events[place.index++] = defaults;
		parse_event(place, &root, &events[0]);
		return (SyncsubBatch){events, 1};
	}

	iterator = JsonbIteratorInit(&input->root);
	while ((token = JsonbIteratorNext(&iterator, &element, true)) != WJB_DONE)
	{
		if (token != WJB_ELEM)
			continue;
		CHECK_FOR_INTERRUPTS();
		events[place.index++] = defaults;
		parse_event(place, &element, &events[place.index - 1]);
	}
	return (SyncsubBatch){events, place.count};
}

SyncsubEvent
syncsub_parse_changes(Jsonb *input, bool *given)
{
	static const SyncsubAlias changeable[] = {{"data", "data"},
											  {"metadata", "metadata"},
											  {"subject", "subject"},
											  {"tags", "tags"},
											  {NULL, NULL}};
	const SyncsubPlace whole = {.noun = "changes"};
	JsonbValue root = syncsub_json_root(input);
	JsonbIterator *iterator = syncsub_input_object(&whole, &root);
	SyncsubEvent event = {0};
	JsonbValue key;
	JsonbValue value;

	memset(event.nulls, true, sizeof(event.nulls));
	if (JB_ROOT_COUNT(input) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("changes must not be empty"),
				errhint("To remove a value, set its key to null."));
	while (syncsub_input_next_pair(&iterator, &key, &value))
	{
		SyncsubPlace place = whole;
		SyncsubColumn column = find_column(&place, &key);

		if (column != EVENT_DATA && column != EVENT_METADATA &&
			column != EVENT_SUBJECT && column != EVENT_TAGS)
			syncsub_refuse_key(&whole, &key, changeable);
		given[column] = true;
		if (value.type != jbvNull)
			syncsub_event_set(&event, column,
							  parse_column(&place, column, &value));
	}
	return event;
}
