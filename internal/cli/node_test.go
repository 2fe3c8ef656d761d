package cli

import (
	"testing"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/proto"
)

func TestANodesStateNamesItsShortages(t *testing.T) {
	t.Parallel()
	n := admin.Node{Online: true, Healthy: true, Shortages: (proto.ShortOfDisk | proto.OverFileQuota).Names()}
	if got, want := nodeState(n), "online,low-disk,over-file-quota"; got != want {
		t.Errorf("the state is %q, want %q", got, want)
	}
}
