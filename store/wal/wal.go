package wal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	defaultSegmentBytes = 32 << 20
	defaultBudgetBytes  = 256 << 20
	defaultCacheBytes   = 32 << 20

	minSegmentBytes = 64 << 10
	maxSegmentBytes = 1 << 30
)

var (
	// ErrNoEntry means that an index is outside a log's bounds.
	ErrNoEntry = errors.New("no such entry in the log")
	// ErrRemoved means that the log has been removed.
	ErrRemoved = errors.New("the log has been removed")
	// ErrClosed means that the WAL has been closed.
	ErrClosed = errors.New("the write-ahead log is closed")
	// ErrNoSpace means that a change was refused for want of a new segment.
	// Nothing was changed, and the same call can succeed later.
	ErrNoSpace = errors.New("no space for the write-ahead log")
)

// Options configures a WAL. Sizes that are zero take their defaults.
type Options struct {
	FS  vfs.FS
	Dir string
	// Keys encrypts new segments with its current key, if it has one, and opens the others.
	Keys *seal.Ring
	// Create allows a new WAL. Without it, a missing or empty one is vfs.ErrDamaged.
	Create bool
	// SegmentBytes is the size that segments grow to, kept within 64 KiB and 1 GiB.
	SegmentBytes int64
	// BudgetBytes is how much the segments in use may hold before old ones are cleaned.
	BudgetBytes int64
	// CacheBytes bounds the synced entries that are kept in memory, over all logs.
	CacheBytes int64
	// Frugal is as for SetFrugal, from the start.
	Frugal bool
	// OnPinned is told of a log whose entries hold an old segment, when the WAL
	// is over budget or out of space. It must not block, and may run before Open
	// returns. What the owner has not compacted a second later is copied forward.
	// Log.FirstUnpinned says how far to compact.
	OnPinned func(*Log)
	// OnDamaged is told, once, of each live entry that cannot be read back. All
	// else goes on. It must not block, and may run before Open returns, or inside
	// a call of Log.Entry or Scrub.
	OnDamaged func(log *Log, index uint64, err error)
	// OnSync is told how long each batch took to sync. It must not block.
	OnSync func(took time.Duration)
	Logger zerolog.Logger
}

func (o Options) withDefaults() Options {
	segmentBytes := cmp.Or(o.SegmentBytes, defaultSegmentBytes)
	o.SegmentBytes = wholeBlocks(min(max(segmentBytes, minSegmentBytes), maxSegmentBytes))
	o.BudgetBytes = cmp.Or(o.BudgetBytes, defaultBudgetBytes)
	o.CacheBytes = cmp.Or(o.CacheBytes, defaultCacheBytes)
	return o
}

// WAL is a set of logs that share their files. It is safe for concurrent use.
type WAL struct {
	options Options
	witness *witness

	// mu guards the fields below it, and those of every Log and segment.
	// It is never held during I/O.
	mu        sync.Mutex
	progress  sync.Cond // a batch was synced, a segment was prepared or refused, or the WAL stopped
	logs      map[uint64]*Log
	lastID    uint64
	cache     cache
	queue     queue
	segments  []*segment   // in use, in order of generation and without gaps; never empty
	ready     []*segment   // prepared, to follow the last of segments
	oldest    uint64       // the disk needs no generation before this
	horizon   uint64       // the cleaner wants the generations before this freed
	condemned uint64       // this generation is damaged or has an old key, so it and those before it must go
	looseKeys []seal.KeyID // of the files that are free, or that the keeper is making or releasing
	frugal    bool
	supply    supply
	failure   error
	closed    bool

	// Healthy reads these without the lock.
	stopped, starved               atomic.Bool
	writing, preparing, witnessing stopwatch

	wakeWriter, wakeKeeper, wakeCleaner, wakeWitness signal

	stop       chan struct{} // closed by a failure or by Close
	goroutines sync.WaitGroup
	close      func() error
}

// Open recovers the WAL in a directory, or starts a new one. Lost or corrupt
// data is vfs.ErrDamaged, and data from a newer release is proto.ErrNewerFormat.
// A key that is missing is seal.ErrKey.
func Open(options Options) (*WAL, error) {
	w := &WAL{
		options:     options.withDefaults(),
		frugal:      options.Frugal,
		logs:        map[uint64]*Log{},
		wakeWriter:  newSignal(),
		wakeKeeper:  newSignal(),
		wakeCleaner: newSignal(),
		wakeWitness: newSignal(),
		stop:        make(chan struct{}),
	}
	w.progress.L = &w.mu
	w.cache.limit = w.options.CacheBytes
	w.writing.origin, w.preparing.origin, w.witnessing.origin = time.Now(), time.Now(), time.Now()
	w.witness = newWitness(w)
	w.close = sync.OnceValue(w.shutDown)

	keeper := &keeper{wal: w}
	unconfirmed, err := w.load(keeper)
	if err != nil {
		return nil, errors.Join(err, w.closeFiles())
	}
	keeper.reportFree()
	w.Rekey()
	w.goroutines.Go((&writer{wal: w, unconfirmed: unconfirmed}).run)
	w.goroutines.Go(w.witness.run)
	w.goroutines.Go(keeper.run)
	w.goroutines.Go((&cleaner{wal: w}).run)
	return w, nil
}

// Logs returns the logs that exist, oldest first.
func (w *WAL) Logs() []*Log {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.SortedFunc(maps.Values(w.logs), func(a, b *Log) int { return cmp.Compare(a.id, b.id) })
}

// Create makes a log with its first entries, durably and atomically. The label
// is the owner's, to recognise the log by after a restart. The entries, of up
// to 1 GiB in all, make one batch, which the other logs' changes wait behind.
func (w *WAL) Create(label []byte, first ...Entry) (*Log, error) {
	if err := checkEntries(first); err != nil {
		return nil, err
	}
	if len(label) > maxDataBytes {
		return nil, fmt.Errorf("a label of %d bytes is over the limit of %d", len(label), maxDataBytes)
	}
	sums := appendChecksums(nil, first)
	size := record{kind: kindCreate, data: label}.size()
	for _, entry := range first {
		size += entryRoom(entry.Data)
	}
	if size > maxSegmentBytes {
		return nil, fmt.Errorf("a new log of %d bytes is over the limit of %d", size, maxSegmentBytes)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.awaitRoom(size, bulk); err != nil {
		return nil, err
	}
	w.lastID++
	l := w.newLog(w.lastID)
	l.label = slices.Clone(label)
	l.writeLabel()
	for i, entry := range first {
		l.writeEntry(entry, sums[i])
	}
	if err := w.commit(); err != nil {
		delete(w.logs, l.id)
		return nil, err
	}
	return l, nil
}

// SetFrugal says whether the disk is short of space. While it is, the WAL has no
// budget for sealed segments, keeps no files for recycling, and makes small ones,
// only when they are needed.
func (w *WAL) SetFrugal(frugal bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if frugal != w.frugal {
		w.frugal = frugal
		w.wakeCleaner.raise()
		w.wakeKeeper.raise()
	}
}

// Err returns the failure that stopped the WAL for good, if there was one.
func (w *WAL) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

// Close syncs what is queued and closes the files. It returns the failure that
// stopped the WAL, if there was one. Calling it again is harmless.
func (w *WAL) Close() error { return w.close() }

func (w *WAL) shutDown() error {
	w.mu.Lock()
	w.closed = true
	w.halt()
	w.mu.Unlock()
	w.goroutines.Wait()
	w.witness.catchUp()
	return errors.Join(w.Err(), w.closeFiles())
}

func (w *WAL) closeFiles() error {
	err := w.witness.close()
	for _, s := range slices.Concat(w.segments, w.ready) {
		err = errors.Join(err, s.close())
	}
	return err
}

// fail stops the WAL for good. The caller does not hold the lock.
func (w *WAL) fail(cause error) {
	w.options.Logger.Error().Err(cause).Msg("the write-ahead log has failed, and takes no more writes")
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil {
		w.failure = fmt.Errorf("the write-ahead log has failed: %w", cause)
	}
	w.halt()
}

// halt tells the goroutines to end, and has every waiter look again.
func (w *WAL) halt() {
	if !w.stopped.Swap(true) {
		close(w.stop)
	}
	w.progress.Broadcast()
	for _, l := range w.logs {
		l.progress.Broadcast()
	}
}

// accepting returns why the WAL takes no changes, if it does not.
func (w *WAL) accepting() error {
	if w.failure == nil && w.closed {
		return ErrClosed
	}
	return w.failure
}

// signal wakes one goroutine, which then looks at the state for itself.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
