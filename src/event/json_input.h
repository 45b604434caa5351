/*-------------------------------------------------------------------------
 *
 * json_input.h
 *	  Reading users' JSON, with errors that say where the fault is.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_JSON_INPUT_H
#define SYNCSUB_EVENT_JSON_INPUT_H

#include "utils/jsonb.h"

#include "pg/compat.h"

/* A place in the input: the key "type" of event 2 of 3. */
typedef struct SyncsubPlace
{
	const char *noun; /* "event" */
	int index;		  /* from 1; 0 if the input is not a list */
	int count;
	const char *key; /* NULL for the object as a whole */
} SyncsubPlace;

/* A key that people write, and the one that they mean. */
typedef struct SyncsubAlias
{
	const char *written;
	const char *meant;
} SyncsubAlias;

static inline JsonbValue
syncsub_json_string(const char *chars, Size length)
{
	return (JsonbValue){
		.type = jbvString,
		.val.string = {.len = (int) length, .val = unconstify(char *, chars)}};
}

static inline bool
syncsub_json_equals(const JsonbValue *string, const char *chars)
{
	return strlen(chars) == (size_t) string->val.string.len &&
		   memcmp(string->val.string.val, chars, string->val.string.len) == 0;
}

static inline bool
syncsub_json_is_object(const JsonbValue *value)
{
	return value->type == jbvBinary &&
		   JsonContainerIsObject(value->val.binary.data);
}

static inline bool
syncsub_json_is_array(const JsonbValue *value)
{
	return value->type == jbvBinary &&
		   JsonContainerIsArray(value->val.binary.data);
}

/* The document as a value, whether it is a scalar or not. */
extern JsonbValue syncsub_json_root(Jsonb *document);

/* As much of a user's string as a message should repeat. */
extern char *syncsub_clip(const JsonbValue *string);

extern char *syncsub_describe_place(const SyncsubPlace *place);

/* Raises: the value at the place must be as expected, "an object". */
syncsub_noreturn extern void syncsub_refuse_value(const SyncsubPlace *place,
												  JsonbValue *value,
												  const char *expected);

/* Raises, suggesting the nearest of the aliases, which end with a null one. */
syncsub_noreturn extern void syncsub_refuse_key(const SyncsubPlace *place,
												const JsonbValue *key,
												const SyncsubAlias *aliases);

/* Goes through an object's keys and values.  Raises if it is no object. */
extern JsonbIterator *syncsub_input_object(const SyncsubPlace *place,
										   JsonbValue *value);
extern bool syncsub_input_next_pair(JsonbIterator **iterator, JsonbValue *key,
									JsonbValue *value);

/* A string that is not empty, as text. */
extern Datum syncsub_input_text(const SyncsubPlace *place, JsonbValue *value);

/* A string that is neither empty nor too long, as text. */
extern Datum syncsub_input_name(const SyncsubPlace *place, JsonbValue *value);

/* An array of at most so many such strings.  Returns their number. */
extern int syncsub_input_names(const SyncsubPlace *place, JsonbValue *value,
							   int limit, Datum **names);

/* An ISO 8601 time with an offset, as timestamptz. */
extern Datum syncsub_input_time(const SyncsubPlace *place, JsonbValue *value);

#endif /* SYNCSUB_EVENT_JSON_INPUT_H */
