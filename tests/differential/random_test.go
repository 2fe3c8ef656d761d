package differential

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	seeds    = flag.Uint64("seeds", 6, "how many random sequences of each kind to run")
	onlySeed = flag.Uint64("seed", 0, "run only the random sequences with this seed")
)

// dice makes a sequence's choices. They depend on the seed and on the answers so
// far, so both systems get the same operations for as long as they agree.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func compareSeeded(t *testing.T, scenario func(*side, dice)) {
	t.Parallel()
	first, last := uint64(1), *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(sub *testing.T) {
			sub.Cleanup(func() {
				if sub.Failed() {
					sub.Logf("to repeat: go test ./tests/differential -run %s -v -seed %d -records", t.Name(), seed)
				}
			})
			compare(sub, func(s *side) {
				d := dice{rand.New(rand.NewPCG(seed, 0))}
				s.replicas = pick(d, 1, 1, 3)
				scenario(s, d)
			})
		})
	}
}

// walk is a random sequence of operations on the stream "~".
type walk struct {
	*side
	dice
	last      int                    // the stream's last sequence
	consumers []string               // those that exist
	unacked   map[string][]*nats.Msg // by consumer

	size, perSubject, discard string // the stream's limits, as further members of its JSON
}

func (w *walk) run(steps int, operations ...func()) {
	for range steps {
		pick(w.dice, operations...)()
	}
	w.contents("~")
}

func (w *walk) subject() string { return pick(w.dice, "~.a.x", "~.a.y", "~.b.x", "~.b.y", "~.c.x") }
func (w *walk) filter() string  { return pick(w.dice, w.subject(), "~.a.*", "~.*.x", "~.>") }

// sequence is near the stream's end, and may be past it.
func (w *walk) sequence() int { return max(1, w.last+1-w.IntN(10)) }

func (w *walk) write(header ...string) {
	ack := w.publish(w.subject(), "0123456789"[:w.IntN(11)], header...)
	w.last = max(w.last, ack.number("seq"))
}

func (w *walk) writePlain() { w.write() }

func (w *walk) writeWithHeader() {
	last := "Nats-Rollup: " + pick(w.dice, "sub", "sub", "sub", "all")
	if w.size != "" { // a rollup in a full stream is meant to differ
		last = "Colour: red"
	}
	w.write(pick(w.dice,
		fmt.Sprint("Nats-Msg-Id: ", w.IntN(6)),
		fmt.Sprint("Nats-Expected-Last-Sequence: ", w.last+w.IntN(2)),
		fmt.Sprint("Nats-Expected-Last-Subject-Sequence: ", pick(w.dice, 0, w.last, w.sequence())),
		last))
}

func (w *walk) get() {
	w.read(pick(w.dice, "STREAM.MSG.GET.~", "DIRECT.GET.~"), pick(w.dice,
		fmt.Sprintf(`{"seq":%d}`, w.sequence()),
		fmt.Sprintf(`{"last_by_subj":%q}`, w.filter()),
		fmt.Sprintf(`{"seq":%d,"next_by_subj":%q}`, w.sequence(), w.filter())))
}

// remove spares a message that awaits its ack, whose removal is meant to differ.
func (w *walk) remove() {
	seq := w.sequence()
	for _, held := range w.unacked {
		for _, m := range held {
			if meta, err := m.Metadata(); err != nil || meta.Sequence.Stream == uint64(seq) {
				return
			}
		}
	}
	w.api("STREAM.MSG.DELETE.~", fmt.Sprintf(`{"seq":%d}`, seq))
}

func (w *walk) purge() {
	w.api("STREAM.PURGE.~", object(
		pick(w.dice, "", fmt.Sprintf(`"filter":%q`, w.filter())),
		pick(w.dice, "", fmt.Sprintf(`"keep":%d`, 1+w.IntN(5)), fmt.Sprintf(`"seq":%d`, w.sequence()))))
	w.streamInfo("~")
}

// changeLimit changes one at a time, and never sets all three, to keep clear of
// intended differences.
func (w *walk) changeLimit() {
	size, perSubject, discard := w.size, w.perSubject, w.discard
	switch w.IntN(3) {
	case 0:
		size = pick(w.dice, "", `,"max_msgs":8`, `,"max_bytes":400`)
	case 1:
		perSubject = pick(w.dice, "", `,"max_msgs_per_subject":1`, `,"max_msgs_per_subject":3`)
	default:
		discard = pick(w.dice, "", `,"discard":"new"`)
	}
	if size != "" && perSubject != "" && discard != "" {
		return
	}
	w.size, w.perSubject, w.discard = size, perSubject, discard
	// nats-server answers an update before it has applied the limits.
	w.configure("UPDATE", "~", walkSettings+w.size+w.perSubject+w.discard)
	w.streamInfo("~")
}

const walkSettings = `"allow_direct":true,"allow_rollup_hdrs":true`

func TestRandomStorage(t *testing.T) {
	compareSeeded(t, func(s *side, d dice) {
		w := &walk{side: s, dice: d}
		s.stream("~", walkSettings)
		for range 3 {
			w.changeLimit()
		}
		w.run(100, w.writePlain, w.writePlain, w.writePlain, w.writePlain, w.writeWithHeader, w.writeWithHeader, w.writeWithHeader,
			w.get, w.get, w.remove, w.purge, func() { s.streamInfo("~") }, w.changeLimit)
	})
}

func (w *walk) addConsumer() {
	name := pick(w.dice, "c1", "c2", "c3")
	if slices.Contains(w.consumers, name) {
		return
	}
	w.streamInfo("~")
	filter := fmt.Sprintf(`"filter_subject":%q`, w.filter())
	filter = pick(w.dice, filter, filter, `"filter_subjects":["~.a.x","~.b.*"]`)
	// last_per_subject is left to the key-value sequences: with acks or deletes,
	// nats-server's counts go wrong, and its floor passes unacknowledged messages.
	view := pick(w.dice, filter, filter, filter,
		filter+`,"deliver_policy":"new"`,
		filter+fmt.Sprintf(`,"deliver_policy":"by_start_sequence","opt_start_seq":%d`, w.sequence()),
		`"deliver_policy":"last","filter_subject":"~.a.x"`)
	if strings.Contains(view, `"last"`) {
		w.last = max(w.last, w.publish("~.a.x", "").number("seq")) // the last of nothing is meant to differ
	}
	answer := w.putConsumer(name, `"ack_wait":600000000000`, pick(w.dice, explicit, explicit, explicit, `"ack_policy":"all"`), view)
	if answer["error"] == "" {
		w.consumers = append(w.consumers, name)
	}
}

// onConsumer makes an operation that applies to some consumer, if there is one.
func (w *walk) onConsumer(operation func(name string)) func() {
	return func() {
		if len(w.consumers) > 0 {
			operation(pick(w.dice, w.consumers...))
		}
	}
}

func (w *walk) dropConsumer(name string) {
	w.api("CONSUMER.DELETE.~."+name, "")
	w.consumers = slices.DeleteFunc(w.consumers, func(other string) bool { return other == name })
	delete(w.unacked, name)
	w.streamInfo("~")
}

func (w *walk) consume(name string) {
	if count := min(1+w.IntN(3), w.consumerInfo(name).number("num_pending")); count > 0 {
		w.unacked[name] = append(w.unacked[name], w.fetch(name, count)...)
	}
}

func (w *walk) judgeOne(name string) {
	held := w.unacked[name]
	if len(held) == 0 {
		return
	}
	i := w.IntN(len(held))
	verdict := pick(w.dice, "+ACK", "+ACK", "+ACK", "+TERM", "+WPI", "-NAK")
	if w.consumerInfo(name).text("config.ack_policy") == "all" {
		verdict = "+ACK" // +TERM is meant to differ, and a -NAK brings nothing back once a later ack has come
	}
	w.answer(verdict, held[i])
	switch verdict {
	case "-NAK":
		held[i] = w.fetch(name, 1)[0]
	case "+ACK", "+TERM":
		w.unacked[name] = slices.Delete(held, i, i+1)
	}
	w.consumerInfo(name)
	w.streamInfo("~")
}

func TestRandomConsumers(t *testing.T) {
	compareSeeded(t, func(s *side, d dice) {
		w := &walk{side: s, dice: d, unacked: map[string][]*nats.Msg{}}
		retention := pick(d, "limits", "interest", "workqueue")
		if retention == "interest" {
			s.replicas = 1 // nats-server's replicas can come to disagree on what is still wanted
		}
		s.stream("~", fmt.Sprintf(`"retention":%q`, retention))
		consume, judge := w.onConsumer(w.consume), w.onConsumer(w.judgeOne)
		churn := func() { pick(d, w.addConsumer, w.addConsumer, w.addConsumer, w.onConsumer(w.dropConsumer))() }
		w.run(100, w.writePlain, w.writePlain, w.writePlain, w.writePlain, consume, consume, judge, judge, judge, churn, churn, w.remove)
	})
}

func TestRandomKeyValue(t *testing.T) {
	compareSeeded(t, func(s *side, d dice) {
		b := s.bucket(jetstream.KeyValueConfig{Bucket: "~", History: pick[uint8](d, 1, 3)})
		for step := range 50 {
			key := pick(d, "a", "b.x", "b.y", "c")
			switch d.IntN(10) {
			case 0:
				s.outcome("Delete "+key, nil, b.Delete(b.ctx, key))
			case 1:
				s.outcome("Purge "+key, nil, b.Purge(b.ctx, key))
			case 2:
				revision, err := b.Update(b.ctx, key, nil, uint64(d.IntN(step/2+1)))
				s.outcome("Update "+key, revision, err)
			case 3:
				b.snapshot("the latest", pick(d, ">", "b.*", key))
			case 4:
				b.snapshot("the history of "+key, key, jetstream.IncludeHistory())
			case 5:
				b.get(key)
			default:
				b.put(key, fmt.Sprint(step))
			}
		}
	})
}
