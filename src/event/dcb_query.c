/*-------------------------------------------------------------------------
 *
 * dcb_query.c
 *	  The queries that define consistency boundaries.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/array.h"

#include "event/dcb_query.h"
#include "event/json_input.h"
#include "pg/contract.h"

static const SyncsubAlias aliases[] = {
	{"types", "types"},
	{"tags", "tags"},
	{"event_types", "types"},
	{NULL, NULL},
};

static SyncsubNames
parse_list(SyncsubPlace place, const char *key, JsonbValue *value)
{
	Datum *names;
	int count;

	if (value->type == jbvNull)
		return (SyncsubNames){0};
	place.key = key;
	count = syncsub_input_names(&place, value, INT_MAX, &names);
	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be empty", syncsub_describe_place(&place)),
				errhint("Leave the key out for no restriction."));
	return syncsub_names(names, count);
}

static SyncsubQueryItem
parse_item(SyncsubPlace place, JsonbValue *object)
{
	SyncsubQueryItem item = {0};
	JsonbIterator *iterator = syncsub_input_object(&place, object);
	JsonbValue key;
	JsonbValue value;

	while (syncsub_input_next_pair(&iterator, &key, &value))
	{
		if (syncsub_json_equals(&key, "types"))
			item.types = parse_list(place, "types", &value);
		else if (syncsub_json_equals(&key, "tags"))
			item.tags = parse_list(place, "tags", &value);
		else
			syncsub_refuse_key(&place, &key, aliases);
	}
	if (item.types.count == 0 && item.tags.count == 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s has neither \"types\" nor \"tags\"",
				   syncsub_describe_place(&place)),
			errhint(
				"The query [] matches all events that take part in boundaries."));
	return item;
}

SyncsubQuery *
syncsub_parse_query(Jsonb *input, const char *name)
{
	JsonbValue root = syncsub_json_root(input);
	SyncsubQuery *query = palloc(sizeof(SyncsubQuery));
	SyncsubPlace place = {.noun = "query item"};

	if (!syncsub_json_is_array(&root))
		syncsub_refuse_value(&(SyncsubPlace){.noun = name}, &root,
							 "an array of items");
	place.count = (int) JB_ROOT_COUNT(input);
	if (place.count > SYNCSUB_MAX_QUERY_ITEMS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s has too many items", name),
				errdetail("It has %d, and the limit is %d.", place.count,
						  SYNCSUB_MAX_QUERY_ITEMS));

	query->count = Max(place.count, 1);
	query->items = palloc0(sizeof(SyncsubQueryItem) * query->count);
	for (place.index = 1; place.index <= place.count; place.index++)
		query->items[place.index - 1] = parse_item(
			place,
			getIthJsonbValueFromContainer(&input->root, place.index - 1));
	return query;
}

bool
syncsub_in_boundaries(const SyncsubEvent *event)
{
	return event->nulls[EVENT_STREAM] ||
		   syncsub_has_elements(event->values[EVENT_TAGS]);
}

bool
syncsub_item_matches(const SyncsubQueryItem *item, const SyncsubEvent *event)
{
	SyncsubNames tags;

	if (item->types.count > 0 &&
		!syncsub_names_contain(&item->types, event->values[EVENT_TYPE]))
		return false;
	if (item->tags.count == 0)
		return syncsub_in_boundaries(event);

	tags = syncsub_names_from_array(event->values[EVENT_TAGS]);
	for (int i = 0; i < item->tags.count; i++)
	{
		if (!syncsub_names_contain(&tags, item->tags.names[i]))
			return false;
	}
	return true;
}
