package jsrules

import (
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// tally counts one publish after another, each with those header lines and that body.
type tally struct{ last *proto.Message }

func (c *tally) want(t *testing.T, lines, increment, body, want string) {
	t.Helper()
	p := publishWith(lines)
	p.Increment, p.Body = increment, []byte(body)
	if total, err := Count(p, c.last); err != nil || total != want {
		t.Fatalf("%q gave %q, %v; want %q", lines, total, err, want)
	}
	c.last = &p.Message
}

func TestACopyAddsWhatItsSourcesTotalHasGrownBy(t *testing.T) {
	var c tally
	c.want(t, "Nats-Stream-Source: A 1 > > s.own", "5", `{"val":"5"}`, "5")
	c.want(t, "Nats-Stream-Source: B 1 > > s.own", "1", `{"val":"100"}`, "105")
	c.want(t, "K: a client's", "1", "", "106")
	c.want(t, "Nats-Stream-Source: A 9 > > s.own", "1", `{"val":"8"}`, "109")
}

func TestAClientCannotSetTheSharesOfSources(t *testing.T) {
	var c tally
	c.want(t, "Nats-Counter-Sources: not JSON", "1", "", "1")
	c.want(t, "K: v", "1", "", "2")
}
