/*-------------------------------------------------------------------------
 *
 * fingerprint.c
 *	  The fingerprints that tell a repeated command from another with the same
 *	  id.
 *
 * A fingerprint is the SHA-256 of a canonical form, in which equal requests are
 * spelled alike.  That form is part of the stored format.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/numeric.h"

#include "pg/compat.h"
#include "pg/spi.h"
#include "store/fingerprint.h"
#include "store/table_insert.h"
#include "store/table_scan.h"

#define COLUMN_FINGERPRINT 2

static void
append_string(StringInfo form, const char *chars, int length)
{
	const char *utf8 = syncsub_to_utf8(chars, length);

	if (utf8 != chars)
		length = (int) strlen(utf8);
	appendStringInfo(form, "%d:", length);
	appendBinaryStringInfo(form, utf8, length);
}

static void
append_scalar(StringInfo form, const JsonbValue *value)
{
	if (value->type == jbvString)
		append_string(form, value->val.string.val, value->val.string.len);
	else if (value->type == jbvNumeric)
		appendStringInfo(form, "#%s;", numeric_normalize(value->val.numeric));
	else if (value->type == jbvBool)
		appendStringInfoChar(form, value->val.boolean ? 't' : 'f');
	else
		appendStringInfoChar(form, 'n');
}

/* jsonb has sorted the keys already, but it keeps 1.0 apart from 1. */
static void
append_json(StringInfo form, Jsonb *json)
{
	JsonbIterator *iterator = JsonbIteratorInit(&json->root);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token == WJB_BEGIN_OBJECT)
			appendStringInfoChar(form, '{');
		else if (token == WJB_BEGIN_ARRAY)
			appendStringInfoChar(form, value.val.array.rawScalar ? '(' : '[');
		else if (token == WJB_END_OBJECT || token == WJB_END_ARRAY)
			appendStringInfoChar(form, ')');
		else
			append_scalar(form, &value);
	}
}

static void
append_names(StringInfo form, const SyncsubNames *names)
{
	for (int i = 0; i < names->count; i++)
	{
		text *name = DatumGetTextPP(names->names[i]);

		append_string(form, VARDATA_ANY(name), (int) VARSIZE_ANY_EXHDR(name));
	}
	appendStringInfoChar(form, ')');
}

/* A query is a set of items, and each of those is two sets of names. */
static void
append_query(StringInfo form, const SyncsubQuery *query)
{
	Datum *forms = palloc(sizeof(Datum) * query->count);
	SyncsubNames items;

	for (int i = 0; i < query->count; i++)
	{
		StringInfoData item;

		initStringInfo(&item);
		append_names(&item, &query->items[i].types);
		append_names(&item, &query->items[i].tags);
		forms[i] = CStringGetTextDatum(item.data);
	}
	items = syncsub_names(forms, query->count);
	for (int i = 0; i < items.count; i++)
		appendStringInfoString(form, TextDatumGetCString(items.names[i]));
}

bytea *
syncsub_fingerprint(Jsonb *command, const SyncsubQuery *query)
{
	StringInfoData form;

	initStringInfo(&form);
	append_json(&form, command);
	if (query)
		append_query(&form, query);
	return DatumGetByteaP(DirectFunctionCall1(
		sha256_bytea,
		PointerGetDatum(cstring_to_text_with_len(form.data, form.len))));
}

void
syncsub_fingerprint_store(const SyncsubBatch *batch, const bytea *fingerprint)
{
	Datum values[] = {batch->events[0].values[EVENT_POSITION],
					  batch->events[batch->count - 1].values[EVENT_POSITION],
					  PointerGetDatum(fingerprint)};
	bool nulls[] = {false, false, false};

	syncsub_insert_one(SYNCSUB_COMMANDS, values, nulls);
}

bool
syncsub_fingerprint_differs(int64 first_position, const bytea *fingerprint)
{
	SyncsubScan scan;
	bool differs;

	syncsub_scan_begin(&scan, SYNCSUB_COMMANDS_BY_POSITION, AccessShareLock,
					   NULL);
	differs = syncsub_scan_find(&scan, first_position) &&
			  !datum_image_eq(syncsub_scan_value(&scan, COLUMN_FINGERPRINT),
							  PointerGetDatum(fingerprint), false, -1);
	syncsub_scan_end(&scan);
	return differs;
}

void
syncsub_fingerprints_delete(ArrayType *positions)
{
	syncsub_sql(
		"DELETE FROM @.syncsub_commands WHERE first_position = ANY (ARRAY("
		"  SELECT first_position FROM unnest($1) AS p, LATERAL ("
		"    SELECT * FROM @.syncsub_commands WHERE first_position <= p"
		"    ORDER BY first_position DESC LIMIT 1) AS nearest"
		"  WHERE last_position >= p))",
		param_ints(positions));
}

void
syncsub_fingerprints_truncate(void)
{
	syncsub_sql("TRUNCATE @.syncsub_commands");
}
