/*-------------------------------------------------------------------------
 *
 * dcb_search.c
 *	  Finding the positions of the events that may match a query.
 *
 * A query is a union of terms, merged through a heap: one for each item that
 * has tags, and one for each type of the other items.
 *
 * A term with tags simply follows the first, as that is usually the entity
 * which the item is about.  If that gives mostly events that do not match, it
 * intersects all its keys instead, leaping ahead on each in turn, and then
 * costs about as much as its rarest key.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "store/dcb_search.h"

/* How far rejected candidates may outnumber accepted ones before leaping. */
#define TOLERANCE 4

typedef struct Term
{
	const SyncsubQueryItem *item;
	SyncsubPostings *all; /* every one of these keys */
	int nall;
	SyncsubPostings *any; /* and one of these, if there are any */
	int nany;
	int64 position;
	int64 waste;
} Term;

static SyncsubPostings *
make_postings(char kind, const SyncsubNames *names)
{
	SyncsubPostings *postings = palloc0(sizeof(SyncsubPostings) * names->count);

	for (int i = 0; i < names->count; i++)
		postings[i].key = syncsub_make_key(kind, names->names[i]);
	return postings;
}

static List *
add_term(List *terms, Term term)
{
	return lappend(terms, memcpy(palloc(sizeof(Term)), &term, sizeof(Term)));
}

static List *
add_terms(List *terms, const SyncsubQueryItem *item)
{
	SyncsubPostings *types = make_postings(SYNCSUB_TYPE_KEY, &item->types);
	ListCell *cell;

	if (item->tags.count > 0)
		return add_term(
			terms, (Term){item, make_postings(SYNCSUB_TAG_KEY, &item->tags),
						  item->tags.count, types, item->types.count});

	for (int i = 0; i < item->types.count; i++)
		terms = add_term(terms, (Term){item, &types[i], 1});
	if (item->types.count > 0)
		return terms;

	foreach(cell, syncsub_dcb_index_list_types())
	{
		SyncsubPostings *type = palloc0(sizeof(SyncsubPostings));

		type->key = PointerGetDatum(lfirst(cell));
		terms = add_term(terms, (Term){item, type, 1});
	}
	return terms;
}

/* Returns the first position from here that no single key rules out. */
static int64
leap(SyncsubScan *keys, Term *term, int64 from)
{
	int64 nearest = SYNCSUB_NO_POSITION;

	for (int i = 0; i < term->nall && from != SYNCSUB_NO_POSITION; i++)
		from = syncsub_dcb_index_seek(keys, &term->all[i], from);
	if (term->nany == 0 || from == SYNCSUB_NO_POSITION)
		return from;
	for (int i = 0; i < term->nany; i++)
	{
		int64 position = syncsub_dcb_index_seek(keys, &term->any[i], from);

		nearest = Min(nearest, position);
	}
	return nearest;
}

static int64
seek_term(SyncsubScan *keys, Term *term, int64 from)
{
	int64 position;

	if (term->waste <= TOLERANCE)
		return syncsub_dcb_index_seek(keys, &term->all[0], from);
	while ((position = leap(keys, term, from)) != from &&
		   position != SYNCSUB_NO_POSITION)
	{
		CHECK_FOR_INTERRUPTS();
		from = position;
	}
	return position;
}

/* The heap gives the greatest first, so the lower position is greater. */
static int
compare_terms(Datum left, Datum right, void *arg)
{
	int64 a = ((const Term *) DatumGetPointer(left))->position;
	int64 b = ((const Term *) DatumGetPointer(right))->position;

	return (a < b) - (a > b);
}

void
syncsub_dcb_search_begin(SyncsubDcbSearch *search, const SyncsubQuery *query,
						 int64 after)
{
	search->current = NIL;
	for (int i = 0; i < query->count; i++)
		search->current = add_terms(search->current, &query->items[i]);
	search->waiting = binaryheap_allocate(list_length(search->current),
										  compare_terms, NULL);
	search->position = after;
	syncsub_dcb_index_begin(&search->keys);
}

int64
syncsub_dcb_search_next(SyncsubDcbSearch *search)
{
	ListCell *cell;

	if (search->position == SYNCSUB_NO_POSITION)
		return SYNCSUB_NO_POSITION;
	foreach(cell, search->current)
	{
		Term *term = lfirst(cell);

		term->position = seek_term(&search->keys, term, search->position + 1);
		if (term->position != SYNCSUB_NO_POSITION)
			binaryheap_add(search->waiting, PointerGetDatum(term));
	}
	list_free(search->current);
	search->current = NIL;
	search->position = SYNCSUB_NO_POSITION;

	while (!binaryheap_empty(search->waiting))
	{
		Term *term = (Term *) DatumGetPointer(
			binaryheap_first(search->waiting));

		if (term->position > search->position)
			break;
		search->position = term->position;
		search->current = lappend(search->current, term);
		binaryheap_remove_first(search->waiting);
	}
	return search->position;
}

bool
syncsub_dcb_search_accepts(SyncsubDcbSearch *search, const SyncsubEvent *event)
{
	ListCell *cell;

	foreach(cell, search->current)
	{
		Term *term = lfirst(cell);

		if (syncsub_item_matches(term->item, event))
		{
			if (term->waste > 0 && term->waste <= TOLERANCE)
				term->waste--;
			return true;
		}
		term->waste++;
	}
	return false;
}

void
syncsub_dcb_search_end(SyncsubDcbSearch *search)
{
	syncsub_scan_end(&search->keys);
}
