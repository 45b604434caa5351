/*-------------------------------------------------------------------------
 *
 * name_set.h
 *	  A set of names: event types, or tags.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_EVENT_NAME_SET_H
#define SYNCSUB_EVENT_NAME_SET_H

typedef struct SyncsubNames
{
	Datum *names; /* text, in byte order and without repeats */
	int count;
} SyncsubNames;

/* Takes the array over. */
extern SyncsubNames syncsub_names(Datum *names, int count);

/* From a text[] without nulls, into which the names then point. */
extern SyncsubNames syncsub_names_from_array(Datum array);

extern bool syncsub_names_contain(const SyncsubNames *set, Datum name);

/* Is this array not empty? */
extern bool syncsub_has_elements(Datum array);

#endif /* SYNCSUB_EVENT_NAME_SET_H */
