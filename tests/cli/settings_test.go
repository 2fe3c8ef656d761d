package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto/schema"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestStreamsThatTransformCopyAndSeal(t *testing.T) {
	addStream(t, "T_IN", "--subjects tin.* --transform tin.*=kept.$1 --compress --first-seq 50 --allow-ttl")
	addStream(t, "T_COPY", "--mirror T_IN")
	succeeds(t, "pub tin.a now", "#50")
	succeeds(t, "pub tin.b later --delay 1h")
	succeeds(t, "stream peek T_IN --subject kept.b", "#51", "kept.b (not before")
	harness.Await(t, "the mirror", func() error {
		if s := decode[schema.Stream](t, "stream info T_COPY"); s.Messages != 2 {
			return fmt.Errorf("it is %+v", s)
		}
		return nil
	})
	succeeds(t, "stream info T_COPY", "Mirror: T_IN", "ORIGIN COPIED UP TO LAG PROBLEM T_IN 51 0")

	succeeds(t, "stream edit T_IN --description d")
	succeeds(t, "stream info T_IN", "Delayed: 1", "Transform: tin.*=kept.$1", "Options: allow-ttl, compress")
	fails(t, "stream edit T_IN --seal", "for good")
	succeeds(t, "stream edit T_IN --seal --yes")
	fails(t, "pub tin.c never", "sealed")

	addStream(t, "T_SUM", "--counters")
	succeeds(t, "pub T_SUM '' -H Nats-Incr:+5", "total is 5")
}

func TestConsumersThatPausePinAndKeepTheirSettings(t *testing.T) {
	addStream(t, "T_WORK", "--subjects twork.*")
	addStream(t, "T_DEAD", "--subjects tdead.>")
	succeeds(t, "consumer add T_WORK c --order-by subject --dead-letter tdead --priority pinned --group g")
	succeeds(t, "pub twork.a first")
	succeeds(t, "consumer pause T_WORK c --for 1h", "paused until")
	succeeds(t, "consumer edit T_WORK c --max-deliver 3")
	succeeds(t, "consumer add T_WORK c --backoff 1h,2h")
	succeeds(t, "consumer info T_WORK c", "Paused until:", "Backoff: 1h0m0s,2h0m0s Max deliveries: 3", "Dead-letter prefix: tdead Ordered by: subject")
	fails(t, "consumer edit T_WORK d --max-deliver 3", "not found")
	if out := succeeds(t, "consumer next T_WORK c --group g --wait 0"); strings.Contains(out, "first") {
		t.Errorf("a paused consumer delivered:\n%s", out)
	}

	succeeds(t, "consumer resume T_WORK c", "is delivering")
	fails(t, "consumer next T_WORK c", "Priority Group missing")
	succeeds(t, "consumer next T_WORK c --group g --ack --wait 20s", "first", "Nats-Pin-Id")
	succeeds(t, "consumer info T_WORK c", "Pinned: g to ")
	if pins := decode[schema.Consumer](t, "consumer unpin T_WORK c g").Pins; pins != nil {
		t.Errorf("the pins are %+v", pins)
	}
	succeeds(t, "consumer add T_WORK pushed --deliver-to tout --heartbeat 1s --flow-control")
	fails(t, "consumer next T_WORK pushed", "pushes")
}
