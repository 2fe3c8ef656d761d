package nats

import (
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestLameDuckSendsClientsElsewhere(t *testing.T) {
	f := serve(t, Config{})
	self := proto.NodeInfo{ID: "id", Online: true, Addresses: proto.Addresses{NATS: "self:1"}}
	f.cluster.setNodes(self, proto.NodeInfo{ID: "other", Online: true, Addresses: proto.Addresses{NATS: "other:1"}})
	c := f.connect(modern)

	f.server.LameDuck()
	c.readInfo()
	if !c.info.LameDuck || !slices.Equal(c.info.ConnectURLs, []string{"other:1"}) {
		t.Errorf("got %+v", c.info)
	}
	if _, err := f.server.config.Listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the listener gave %v", err)
	}
	f.server.LameDuck()
	f.cluster.setNodes(self)
	c.exchange("SUB a 1\r\nPUB a 1\r\nx\r\n", "MSG a 1 1\r\nx\r\n") // and no second INFO
}

func TestLameDuckAnswersWhatItHasTaken(t *testing.T) {
	f := serve(t, Config{})
	c := f.connect(`,"headers":true`)
	c.exchange("SUB r.* 1\r\nPUB stored r.1 0\r\n\r\nPUB $JS.ACK.S.C.1.1.1.1.0 r.2 0\r\n\r\n"+
		"PUB $JS.API.CONSUMER.MSG.NEXT.S.C r.3 0\r\n\r\n", "")
	pull := receive(t, f.tenant.pulls)

	f.server.LameDuck()
	f.cancel()
	receive(t, pull.cancelled) // so the reader has stopped
	for line := ""; line != "\r\n"; {
		line = c.line() // the pull's status, up to the end of its header
	}
	c.line()
	c.send("PUB stored r.4 0\r\n\r\n")
	receive(t, f.tenant.unanswered)()
	receive(t, f.tenant.unanswered)()
	c.expectLast("MSG r.1 1 22\r\n" + `{"stream":"S","seq":1}` + "\r\nMSG r.2 1 0\r\n\r\n")
	f.stop()
	if len(f.tenant.unanswered) > 0 {
		t.Error("took a publish after it had stopped")
	}
}

func TestLameDuckGivesUpOnAnAnswer(t *testing.T) {
	f := serve(t, Config{})
	c := f.connect("")
	c.exchange("SUB r 1\r\nPUB stored r 0\r\n\r\n", "")
	f.server.LameDuck()
	f.cancel()
	c.expectLast("")
}
