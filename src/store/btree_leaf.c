/*-------------------------------------------------------------------------
 *
 * btree_leaf.c
 *	  Short cuts through the B-trees of the events table.
 *
 * An append knows more than the access method is told: a stream's next entry
 * goes right after its last, and a batch's entries go side by side.  Going
 * through the access method costs a descent for each entry, and a backward
 * scan reads all of a stream's entries on a page to return one.
 *
 * So the common case is done here, on one leaf page: an entry whose neighbours
 * on the page prove that it belongs there and is unique, and for which there is
 * room.  It is added and logged exactly as nbtinsert.c would.  Splits, equal
 * keys, dead entries and page edges are all left to the access method.
 *
 * The leaf last used is remembered as the index's target block.  That is only
 * a hint, to this file as to nbtree: the proof never depends on it.
 *
 * All this relies on the indexes' exact definitions, which pg/shape.c checks
 * when they are opened, and on the page format, which is why pg/compat.h limits
 * the server's version.  syncsub.btree_shortcuts turns it off.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/tableam.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "storage/smgr.h"

#include "event/event.h"
#include "pg/compat.h"
#include "store/btree_leaf.h"

bool syncsub_btree_shortcuts = true;

/*
 * This is where the latest tail was found, and so where the next entry should
 * go.
 */
static OffsetNumber after_tail = InvalidOffsetNumber;

static void
make_search_key(Relation index, BTInsertState search, Datum *values)
{
	bool nulls[INDEX_MAX_KEYS] = {0};

	search->itup = index_form_tuple(RelationGetDescr(index), values, nulls);
	search->itemsz = MAXALIGN(IndexTupleSize(search->itup));
	search->itup_key = _bt_mkscankey(index, search->itup);
	search->itup_key->scantid = NULL;
}

/* Only the last column changes, and a bigint there ends the tuple. */
static void
advance_search_key(BTInsertState search, const Datum *values)
{
	int last = search->itup_key->keysz - 1;
	int64 number = DatumGetInt64(values[last]);

	memcpy((char *) search->itup + IndexTupleSize(search->itup) -
			   sizeof(number),
		   &number, sizeof(number));
	search->itup_key->scankeys[last].sk_argument = values[last];
	search->bounds_valid = false;
}

/* Leaves the leaf locked for reading, unless the index has no pages yet. */
static bool
descend(Relation table, Relation index, BTInsertState search)
{
	_bt_freestack(syncsub_btree_search(index, table, search->itup_key,
									   &search->buf, BT_READ));
	if (!BufferIsValid(search->buf))
		return false;
	RelationSetTargetBlock(index, BufferGetBlockNumber(search->buf));
	return true;
}

static SyncsubTail
read_predecessor(Relation index, BTInsertState search, text *stream_id,
				 ItemPointer tid)
{
	Page page = BufferGetPage(search->buf);
	OffsetNumber offset = _bt_binsrch_insert(index, search);
	ItemId item;
	IndexTuple entry;
	bool isnull;

	after_tail = offset;
	if (offset <= P_FIRSTDATAKEY(BTPageGetOpaque(page)))
		return SYNCSUB_TAIL_UNKNOWN;
	item = PageGetItemId(page, OffsetNumberPrev(offset));
	entry = (IndexTuple) PageGetItem(page, item);

	/* Null stream ids sort last, so this entry has one. */
	if (!syncsub_text_equal(
			index_getattr(entry, 1, RelationGetDescr(index), &isnull),
			PointerGetDatum(stream_id)))
		return SYNCSUB_TAIL_NONE;
	if (ItemIdIsDead(item) || BTreeTupleIsPosting(entry))
		return SYNCSUB_TAIL_UNKNOWN;
	*tid = entry->t_tid;
	return SYNCSUB_TAIL_FOUND;
}

static bool
fetch_row(Relation table, ItemPointer tid, Snapshot snapshot,
		  TupleTableSlot *slot)
{
	IndexFetchTableData *fetch = table_index_fetch_begin(table);
	bool again = false;
	bool found = table_index_fetch_tuple(fetch, tid, snapshot, slot, &again,
										 NULL);

	table_index_fetch_end(fetch);
	return found;
}

/* The tail is the entry before the place where the highest version would go. */
SyncsubTail
syncsub_leaf_find_tail(Relation table, Relation index, text *stream_id,
					   Snapshot snapshot, TupleTableSlot *slot)
{
	Datum values[] = {PointerGetDatum(stream_id), Int64GetDatum(PG_INT64_MAX)};
	BTInsertStateData search = {0};
	ItemPointerData tid;
	SyncsubTail result;

	if (!syncsub_btree_shortcuts)
		return SYNCSUB_TAIL_UNKNOWN;
	make_search_key(index, &search, values);
	if (!descend(table, index, &search))
		return SYNCSUB_TAIL_NONE;
	result = read_predecessor(index, &search, stream_id, &tid);

	/* The pin keeps VACUUM from giving the row's place to another. */
	_bt_unlockbuf(index, search.buf);
	if (result == SYNCSUB_TAIL_FOUND && !fetch_row(table, &tid, snapshot, slot))
		result = SYNCSUB_TAIL_UNKNOWN;
	ReleaseBuffer(search.buf);
	return result;
}

static int32
compare_at(const SyncsubLeaf *leaf, OffsetNumber offset)
{
	return _bt_compare(leaf->index, leaf->search.itup_key,
					   BufferGetPage(leaf->search.buf), offset);
}

/* Is there room, and is the key strictly below what follows the offset? */
static bool
fits_before_next(const SyncsubLeaf *leaf)
{
	Page page = BufferGetPage(leaf->search.buf);

	if (PageGetFreeSpace(page) < leaf->search.itemsz)
		return false;
	if (leaf->offset <= PageGetMaxOffsetNumber(page))
		return compare_at(leaf, leaf->offset) < 0;
	return P_RIGHTMOST(BTPageGetOpaque(page)) || compare_at(leaf, P_HIKEY) < 0;
}

static bool
belongs_at(SyncsubLeaf *leaf, OffsetNumber offset)
{
	Page page = BufferGetPage(leaf->search.buf);

	leaf->offset = offset;
	return offset > P_FIRSTDATAKEY(BTPageGetOpaque(page)) &&
		   offset <= PageGetMaxOffsetNumber(page) + 1 &&
		   compare_at(leaf, OffsetNumberPrev(offset)) > 0 &&
		   fits_before_next(leaf);
}

/*
 * Locks the likely page for writing, and says whether the entry can go on it.
 */
static bool
find_place(SyncsubLeaf *leaf)
{
	BTInsertState search = &leaf->search;
	BlockNumber block = RelationGetTargetBlock(leaf->index);
	BTPageOpaque opaque;
	Page page;

	if (BlockNumberIsValid(block))
		search->buf = ReadBuffer(leaf->index, block);
	else if (descend(leaf->table, leaf->index, search))
		_bt_unlockbuf(leaf->index, search->buf);
	else
		return false;
	_bt_lockbuf(leaf->index, search->buf, BT_WRITE);
	_bt_checkpage(leaf->index, search->buf);

	page = BufferGetPage(search->buf);
	opaque = BTPageGetOpaque(page);
	if (!P_ISLEAF(opaque) || P_IGNORE(opaque) || P_INCOMPLETE_SPLIT(opaque))
		return false;
	return belongs_at(leaf, P_RIGHTMOST(opaque) ?
								PageGetMaxOffsetNumber(page) + 1 :
								after_tail) ||
		   belongs_at(leaf, _bt_binsrch_insert(leaf->index, search));
}

static void
add_entry(SyncsubLeaf *leaf)
{
	BTInsertState search = &leaf->search;
	Page page = BufferGetPage(search->buf);

	CheckForSerializableConflictIn(leaf->index, NULL,
								   BufferGetBlockNumber(search->buf));

	START_CRIT_SECTION();
	if (PageAddItem(page, (Item) search->itup, search->itemsz, leaf->offset,
					false, false) == InvalidOffsetNumber)
		elog(PANIC, "could not add an entry to index \"%s\"",
			 RelationGetRelationName(leaf->index));
	MarkBufferDirty(search->buf);
	if (RelationNeedsWAL(leaf->index))
	{
		xl_btree_insert record = {.offnum = leaf->offset};
		XLogRecPtr lsn;

		XLogBeginInsert();
		XLogRegisterData((char *) &record, SizeOfBtreeInsert);
		XLogRegisterBuffer(0, search->buf, REGBUF_STANDARD);
		XLogRegisterBufData(0, (char *) search->itup,
							(int) IndexTupleSize(search->itup));
		lsn = XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF);
		PageSetLSN(page, lsn);
	}
	END_CRIT_SECTION();
	leaf->offset++;
}

bool
syncsub_leaf_add(SyncsubLeaf *leaf, Datum *values, ItemPointer tid)
{
	if (!syncsub_btree_shortcuts)
		return false;
	if (leaf->search.itup)
		advance_search_key(&leaf->search, values);
	else
		make_search_key(leaf->index, &leaf->search, values);
	leaf->search.itup->t_tid = *tid;
	/* If a page is still locked, the entry before this one is our own. */
	if (BufferIsValid(leaf->search.buf) ? fits_before_next(leaf) :
										  find_place(leaf))
	{
		add_entry(leaf);
		return true;
	}
	syncsub_leaf_release(leaf);
	RelationSetTargetBlock(leaf->index, InvalidBlockNumber);
	return false;
}

void
syncsub_leaf_release(SyncsubLeaf *leaf)
{
	if (BufferIsValid(leaf->search.buf))
		_bt_relbuf(leaf->index, leaf->search.buf);
	leaf->search.buf = InvalidBuffer;
}
