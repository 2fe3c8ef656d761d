package remote

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

func TestABusyLeaderIsNotTakenForAMissingOne(t *testing.T) {
	for code, wantFailure := range map[proto.Code]bool{proto.CodeBusy: false, proto.CodeNotLeader: true} {
		s := stuck(newTestClient(), 1)
		f, failed := &s.forwarder, false
		s.Publish(t.Context(), new(proto.Publish), func(r proto.Receipt) { failed = r.Err != nil })
		f.hunt = search{began: time.Now().Add(-maxLeaderless - time.Second), pause: time.Hour}

		f.locked(func() []*batch {
			return f.answered(f.queue[0], f.round, "a", &wire.Answer{Err: proto.Errorf(code, "no")})
		})
		if failed != wantFailure {
			t.Errorf("after more than %v of %s, the write's failure is %t", maxLeaderless, code, failed)
		}
	}
}
