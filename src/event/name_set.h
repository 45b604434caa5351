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

/* Sorts the array in place, and makes a set of it. */
extern SyncsubNames syncsub_names(Datum *names, int count);

/* Makes a set from a text[] without nulls.  The names point into the array. */
extern SyncsubNames syncsub_names_from_array(Datum array);

extern bool syncsub_names_contain(const SyncsubNames *set, Datum name);

#endif /* SYNCSUB_EVENT_NAME_SET_H */
