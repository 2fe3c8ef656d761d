package mesh

import (
	"net"
	"testing"
)

func TestFailedLookupsLookAlike(t *testing.T) {
	failure := &net.DNSError{Name: "peers", Server: "127.0.0.1:53", Err: "read udp 127.0.0.1:40123->127.0.0.1:53: read: connection refused"}
	if got, want := withoutSocket(failure).Error(), "lookup peers on 127.0.0.1:53: connection refused"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
