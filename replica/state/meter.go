package state

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// meterDays bounds the days that a stream remembers. Those on which nothing happened do not
// count. The cluster normally moves a day to its ledger an hour after midnight.
const meterDays = 16

// meter counts what a stream's tenant is billed for. Its days follow the leader's wall clock,
// since the stream's own may have been set far ahead by an archive.
//
// Each floating-point product is converted before it is added. That forbids a fused
// multiply-add, whose rounding would differ between processors.
type meter struct {
	At    int64            `cbor:"1,keyasint,omitempty"`
	Days  []proto.DayUsage `cbor:"2,keyasint,omitempty"` // the last is that of At
	Since proto.Day        `cbor:"3,keyasint,omitempty"`
	// Births sums the times of the live messages, in milliseconds, so that a purge need read
	// none. It wraps round, which the difference from another such sum undoes.
	Births uint64 `cbor:"4,keyasint,omitempty"`
}

func milliseconds(t int64) uint64 { return uint64(t / int64(time.Millisecond)) }

func (mt *meter) clone() meter {
	cloned := *mt
	cloned.Days = slices.Clone(mt.Days)
	return cloned
}

func (mt *meter) today() *proto.DayUsage { return &mt.Days[len(mt.Days)-1] }

// advance begins each entry, with the bytes that have been stored since the last.
func (mt *meter) advance(to int64, stored uint64) {
	to = max(to, mt.At)
	switch day := proto.DayOf(to); {
	case len(mt.Days) == 0:
		mt.At, mt.Days = to, []proto.DayUsage{{Day: day}}
	case day > mt.today().Day:
		mt.accrue((mt.today().Day + 1).Start(), stored)
		mt.today().StoredBytes = stored
		mt.turnTo(day)
	}
	mt.accrue(to, stored)
}

func (mt *meter) accrue(to int64, stored uint64) {
	mt.today().StoredByteSeconds += float64(float64(stored) * (float64(to-mt.At) / float64(time.Second)))
	mt.At = to
}

func (mt *meter) turnTo(day proto.Day) {
	if n := len(mt.Days); n > 1 {
		if ended := mt.today(); ended.MessagesIn+ended.MessagesOut+ended.MessagesRemoved == 0 && ended.StoredBytes == mt.Days[n-2].StoredBytes {
			mt.Days = mt.Days[:n-1]
		}
	}
	if len(mt.Days) >= meterDays {
		mt.Days = slices.Delete(mt.Days, 0, 1)
		mt.Since = mt.Days[0].Day
	}
	mt.At, mt.Days = day.Start(), append(mt.Days, proto.DayUsage{Day: day})
}

func (mt *meter) received(size int) {
	today := mt.today()
	today.MessagesIn++
	today.BytesIn += uint64(size)
}

func (mt *meter) delivered(size uint32) {
	today := mt.today()
	today.MessagesOut++
	today.BytesOut += uint64(size)
}

// undelivered is for a delivery that never reached its gateway. A day that has ended stays as it is.
func (mt *meter) undelivered(size uint32) {
	if today := mt.today(); today.MessagesOut > 0 && today.BytesOut >= uint64(size) {
		today.MessagesOut--
		today.BytesOut -= uint64(size)
	}
}

func (mt *meter) stored(at int64) { mt.Births += milliseconds(at) }

func (mt *meter) removed(messages, births uint64, now int64) {
	today := mt.today()
	today.MessagesRemoved += messages
	today.LifetimeSeconds += ages(messages, births, now)
	mt.Births -= births
}

// ages is in seconds.
func ages(messages, births uint64, now int64) float64 {
	return float64(messages*milliseconds(now)-births) / 1000
}

// sentSize is taken before a message is prepared, which may rewrite it. A queue's client sends
// no header: its gateway makes one, for the id.
func (m *Machine) sentSize(message *proto.Message) int {
	if m.config.Queue != nil && jsrules.HasOnlyID(message.Header) {
		return len(message.Body)
	}
	return len(message.Header) + len(message.Body)
}

// meterPublish is for those in a gateway's batch. A letter was counted, if at all, where it came from.
func (m *Machine) meterPublish(p *proto.Publish, size int, receipt *proto.Receipt) {
	if receipt.Err == nil && !receipt.Duplicate && !p.Emitted && p.Postmark.Sender == "" {
		m.meter.received(size)
	}
}

// Reading returns what the stream has counted, up to its last entry.
func (m *Machine) Reading() *proto.Reading {
	mt, held := m.meter.clone(), m.store.Totals().Messages
	if len(mt.Days) > 0 {
		mt.today().StoredBytes = m.bytes()
	}
	return &proto.Reading{At: mt.At, Days: mt.Days, Since: mt.Since, Held: held, HeldSeconds: ages(held, mt.Births, m.now)}
}
