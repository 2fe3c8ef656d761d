package queues

import (
	"fmt"
	"hash/fnv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

func TestWhereAStreamSubscriptionStarts(t *testing.T) {
	t.Parallel()
	c, stream := tcpDial(t, 0), uniqueName(t)
	reply := melon.Fields{"success": true, "queue": stream, "mode": "stream"}
	tcpWant(t, c.Must("DECLAREQUEUE", melon.Fields{"queue": stream, "mode": "Stream"}), reply)
	c.Must("PUBLISH", melon.Message(stream, "a", tcpID(1)))
	c.Publish(stream, "b", "c", "d")

	replay, third, latest, unset := tcpDial(t, 1), tcpDial(t, 2), tcpDial(t, 1), tcpDial(t, 2)
	tcpWant(t, replay.Subscribe(stream, melon.Fields{"offset": 0}), reply.With(melon.Fields{"offset": 0}))
	tcpHas(t, third.Subscribe(stream, melon.Fields{"offset": 2}), melon.Fields{"offset": 2})
	tcpHas(t, latest.Subscribe(stream, melon.Fields{"offset": -1}), melon.Fields{"offset": 4})
	unset.Subscribe(stream)
	c.Publish(stream, "e")

	place := melon.Fields{"deliveryTag": 0, "redelivered": false, "offset": 0, "partition": 0, "partitionOffset": 0}
	tcpWant(t, replay.Next(), melon.Message(stream, "a", tcpID(1), place))
	for i, body := range []string{"b", "c", "d", "e"} {
		tcpHas(t, replay.Expect(body), melon.Fields{"offset": i + 1})
	}
	third.Consume("c", "d", "e")
	latest.Consume("e")
	unset.Consume("e")
}

func TestAGroupResumesAfterItsCommit(t *testing.T) {
	t.Parallel()
	first, second := tcpDial(t, 0), tcpDial(t, 1)
	stream, from := tcpDeclare(t, first, tcpStream(1)), melon.Fields{"group": "g", "offset": 0}
	first.Publish(stream, "a", "b", "c", "d", "e")
	tcpHas(t, first.Subscribe(stream, from), melon.Fields{"queue": stream})
	first.Consume("a", "b", "c", "d", "e")
	commit := melon.Fields{"queue": stream, "group": "g", "offset": 2}
	tcpWant(t, first.Must("STREAMACK", commit), melon.Fields{"success": true, "offset": 2})
	first.Must("STREAMACK", commit.With(melon.Fields{"offset": 0})) // never backwards

	tcpHas(t, second.Subscribe(stream, from), melon.Fields{"offset": 3})
	second.Consume("d", "e")
}

func TestWithoutAGroupAPositionIsTheConnections(t *testing.T) {
	t.Parallel()
	c, other := tcpDial(t, 2), tcpDial(t, 2)
	stream, from := tcpDeclare(t, c, tcpStream(1), melon.Fields{"streamMaxLengthMessages": 3}), melon.Fields{"offset": 0}
	c.Publish(stream, "trimmed", "a", "b", "c")
	tcpHas(t, c.Subscribe(stream, from), melon.Fields{"offset": 1})
	c.Consume("a", "b", "c")
	c.Must("STREAMACK", melon.Fields{"queue": stream, "offset": 2})
	tcpHas(t, c.Subscribe(stream, from), melon.Fields{"offset": 3})
	c.Consume("c")
	tcpWantNoMore(t, c, stream) // the first subscription was replaced
	tcpWantNoMore(t, c, stream)
	other.Subscribe(stream, from)
	other.Consume("c")
}

func TestPartitionsAreChosenAsMelonMQDoes(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 1)
	stream := tcpDeclare(t, c, tcpStream(61))
	c.Subscribe(stream)
	hashOf := func(ascii string) int {
		h := fnv.New64a()
		h.Write([]byte(ascii))
		return int(h.Sum64() % 61)
	}
	next := map[int]int{}
	for _, tc := range []struct {
		fields    melon.Fields
		partition int
	}{
		{melon.Fields{"partition": 60, "partitionKey": "loses"}, 60},
		{melon.Fields{"partition": -121}, 60},
		{melon.Fields{"partition": -1 << 31}, 1 << 31 % 61},
		{melon.Fields{"partitionKey": "customer-7"}, hashOf("customer-7")},
		{melon.Fields{"partitionKey": "é"}, hashOf("\xe9")}, // one UTF-16 unit
		{tcpID(5).With(melon.Fields{"partitionKey": " "}), hashOf(tcpID(5).Text("messageId"))},
	} {
		c.Must("PUBLISH", melon.Message(stream, "x", tc.fields))
		offset := next[tc.partition]
		tcpHas(t, c.Next(), melon.Fields{"partition": tc.partition, "partitionOffset": offset, "offset": tc.partition<<48 | offset})
		next[tc.partition]++
	}
}

func TestPartitionsAreSharedWhenAMemberJoins(t *testing.T) {
	t.Parallel()
	producer, first, second := tcpDial(t, 0), tcpDial(t, 1), tcpDial(t, 2)
	stream, from := tcpDeclare(t, producer, tcpStream(4)), melon.Fields{"group": "g", "offset": 0}
	seen, partitions := map[int64]bool{}, map[int64]bool{}
	round := func() (served map[*melon.Client]int) {
		served = map[*melon.Client]int{}
		for key := range 8 {
			producer.Must("PUBLISH", melon.Message(stream, "x", melon.Fields{"partitionKey": fmt.Sprint("key-", key)}))
		}
		for i := range 8 {
			member, d := tcpEither(t, first, second)
			if seen[d.Int("offset")] {
				t.Errorf("%v came again", d)
			}
			seen[d.Int("offset")], partitions[d.Int("partition")] = true, true
			served[member]++
			commit := melon.Fields{"queue": stream, "group": "g", "offset": d.Int("offset")}
			if i%2 == 0 { // these take precedence
				commit = commit.With(melon.Fields{"offset": 0, "partition": d.Int("partition"), "partitionOffset": d.Int("partitionOffset")})
			}
			member.Must("STREAMACK", commit)
		}
		return served
	}
	first.Subscribe(stream, from)
	round()
	second.Subscribe(stream, from)
	if served := round(); len(served) != 2 || len(partitions) != 4 {
		t.Errorf("the members got %d and %d entries, from partitions %v", served[first], served[second], partitions)
	}

	harness.Await(t, "no lag", func() error {
		var metrics []byte
		err := cluster.Nodes[0].HTTP("GET", "/metrics", &metrics)
		for partition := range 4 {
			line := fmt.Sprintf("melonmq_stream_group_partition_lag{group=\"g\",partition=\"%d\",queue=%q} 0\n", partition, stream)
			if err == nil && !strings.Contains(string(metrics), line) {
				err = fmt.Errorf("/metrics lacks %s", line)
			}
		}
		return err
	})
}

// A client resumes from the positions that it was told, so later ones would skip entries.
func TestALateMemberIsToldWhereItsGroupBegan(t *testing.T) {
	t.Parallel()
	founder, late := tcpDial(t, 0), tcpDial(t, 1).Hello()
	stream, group := tcpDeclare(t, founder, tcpStream(1)), melon.Fields{"group": "g"}
	founder.Publish(stream, "before the group")
	founder.Subscribe(stream, group)
	founder.Publish(stream, "not committed")
	tcpHas(t, late.Subscribe(stream, group), melon.Fields{"positions": []int{1}})
	late.Expect("not committed")
}
