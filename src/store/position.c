/*-------------------------------------------------------------------------
 *
 * position.c
 *	  Handing out global positions.
 *
 * Positions come from a sequence, so that dumps, upgrades and standbys carry
 * them.  The sequence's page is changed here, under the rules of sequence.c,
 * because nextval() cannot take a range in one step, and would change the
 * caller's lastval().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "store/position.h"

/* A WAL record covers this many later positions, which a crash skips. */
#define LOG_AHEAD 1024

typedef struct Sequence
{
	Relation rel;
	Buffer buffer;
	HeapTupleData tuple;
	Form_pg_sequence_data state;
	int64 last;
} Sequence;

static void
open_sequence(Sequence *sequence, SyncsubRel which, bool for_update)
{
	Page page;
	ItemId item;

	sequence->rel = syncsub_open(which, for_update ? RowExclusiveLock :
													 AccessShareLock);
	sequence->buffer = ReadBuffer(sequence->rel, 0);
	LockBuffer(sequence->buffer,
			   for_update ? BUFFER_LOCK_EXCLUSIVE : BUFFER_LOCK_SHARE);
	page = BufferGetPage(sequence->buffer);
	item = PageGetItemId(page, FirstOffsetNumber);
	sequence->tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
	sequence->tuple.t_len = ItemIdGetLength(item);
	sequence->state = (Form_pg_sequence_data) GETSTRUCT(&sequence->tuple);
	sequence->last = sequence->state->last_value -
					 (sequence->state->is_called ? 0 : 1);
}

static void
close_sequence(Sequence *sequence)
{
	UnlockReleaseBuffer(sequence->buffer);
	relation_close(sequence->rel, NoLock);
}

/*
 * log_cnt says how many more values the last WAL record covers.  A record from
 * before the last checkpoint covers none, as recovery would not replay it.
 */
static void
advance_sequence(Sequence *sequence, int64 count)
{
	Form_pg_sequence_data state = sequence->state;
	Page page = BufferGetPage(sequence->buffer);
	bool covered = state->is_called && state->log_cnt >= count &&
				   PageGetLSN(page) > GetRedoRecPtr();

	if (sequence->last > PG_INT64_MAX - LOG_AHEAD - count)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the store has run out of positions"));

	START_CRIT_SECTION();
	MarkBufferDirty(sequence->buffer);
	state->is_called = true;
	if (covered)
		state->log_cnt -= count;
	else if (RelationNeedsWAL(sequence->rel))
	{
		xl_seq_rec record = {syncsub_relation_locator(sequence->rel)};
		XLogRecPtr lsn;

		state->last_value = sequence->last + count + LOG_AHEAD;
		state->log_cnt = 0;
		XLogBeginInsert();
		XLogRegisterBuffer(0, sequence->buffer, REGBUF_WILL_INIT);
		XLogRegisterData((char *) &record, sizeof(record));
		XLogRegisterData((char *) sequence->tuple.t_data,
						 (int) sequence->tuple.t_len);
		lsn = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
		PageSetLSN(page, lsn);
		state->log_cnt = LOG_AHEAD;
	}
	state->last_value = sequence->last + count;
	END_CRIT_SECTION();
}

static int64
read_last(bool for_update)
{
	Sequence sequence;

	open_sequence(&sequence, SYNCSUB_POSITIONS, for_update);
	close_sequence(&sequence);
	return sequence.last;
}

int64
syncsub_position_last(void)
{
	return read_last(false);
}

void
syncsub_position_check_after(int64 after)
{
	int64 last = syncsub_position_last();

	if (after > last)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"after_position %lld is beyond the store's last position, %lld",
				(long long) after, (long long) last),
			errhint(
				"It may come from another store, or from before this one was restored."));
}

int64
syncsub_position_before_draw(void)
{
	return read_last(true);
}

int64
syncsub_position_last_durable(void)
{
	Sequence sequence;
	XLogRecPtr lsn;

	open_sequence(&sequence, SYNCSUB_POSITIONS, false);
	lsn = BufferGetLSNAtomic(sequence.buffer);
	close_sequence(&sequence);
	XLogFlush(lsn);
	return sequence.last;
}

int64
syncsub_position_draw(int count)
{
	Sequence sequence;

	/* With an XID, the commit record flushes the sequence's record too. */
	(void) GetTopTransactionId();

	open_sequence(&sequence, SYNCSUB_POSITIONS, true);
	advance_sequence(&sequence, count);
	close_sequence(&sequence);
	return sequence.last + 1;
}

void
syncsub_sequence_reach(SyncsubRel which, int64 value)
{
	Sequence sequence;

	(void) GetTopTransactionId();
	open_sequence(&sequence, which, true);
	if (value > sequence.last)
		advance_sequence(&sequence, value - sequence.last);
	close_sequence(&sequence);
}
