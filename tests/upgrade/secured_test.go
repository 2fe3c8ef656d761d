package upgrade

import (
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	encryptionKey = "FLOTILLA_ENCRYPTION_KEY=the key of every secured fixture's files"
	password      = "the password of a fixture's user"
)

// securedSet is for a closed cluster whose files are encrypted.
type securedSet struct {
	Token  string // an administrator's, which the cluster stores
	Backup []byte // of one stream, and encrypted
}

// writeSecuredFixture holds less than the others, since it does not compress.
func writeSecuredFixture(t *testing.T, name string) {
	binary, dir := buildWith(t, lowThresholds...), t.TempDir()
	c := harness.Start(t, harness.Options{Size: 1, Configure: func(_ int, n *harness.Node) {
		n.Binary, n.DataDir, n.Env = binary, filepath.Join(dir, n.Name), append(n.Env, encryptionKey)
	}})
	n := c.Nodes[0]
	var root struct{ Secret string }
	n.MustCall(http.MethodPost, "/v1/tenants/$G/credentials", drive.Object{"name": "root", "role": "admin", "cluster": true}, &root)
	n.APIKey = root.Secret
	f := &filler{t: t, js: n.JetStream(), replicas: 1, secured: &securedSet{Token: root.Secret}}
	f.fillTenant(n, "saved", 20<<10)
	n.MustCall(http.MethodPatch, "/v1/tenants/saved", drive.Object{"limits": drive.Object{"streams": 9}}, nil)
	n.MustCall(http.MethodPost, "/v1/tenants/saved/credentials", drive.Object{
		"name": "ann", "role": "app", "kind": "password", "password": password, "permissions": drive.Object{"publish": drive.Object{"deny": []string{"denied"}}},
	}, nil)
	streams := f.fill("SAVED")
	f.publish(streams[0], 30, 1000)
	n.MustCall(http.MethodGet, "/v1/streams/SAVED_QUEUE/backup", nil, &f.secured.Backup)
	for i := 0; hasEveryFile(n.DataDir, 1) != nil; i++ {
		if f.createAndDelete("FILLER"); i == 500 {
			t.Fatal(hasEveryFile(n.DataDir, 1))
		}
	}
	f.publish(streams[0], 2, 0)
	f.finish(c, dir, name)
}

// wantSecuredGoesOn counts on no old audit record or usage, since those expire.
func wantSecuredGoesOn(t *testing.T, n *harness.Node, set *securedSet) {
	t.Helper()
	if _, err := n.Dial(); err == nil {
		t.Error("the cluster is open")
	}
	conn, err := n.Dial(nats.UserInfo("ann+saved", password), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must(t, err)
	defer conn.Close()
	if must(t, errors.Join(conn.Publish("denied", nil), conn.Flush())); !errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
		t.Errorf("a denied publish gave %v", conn.LastError())
	}
	var tenant struct{ Limits proto.TenantLimits }
	if n.MustCall(http.MethodGet, "/v1/tenants/saved", nil, &tenant); tenant.Limits.Streams != 9 {
		t.Errorf("the limits are %+v", tenant.Limits)
	}
	n.MustCall(http.MethodPost, "/v1/restore?tenant=saved", set.Backup, nil)
	n.MustCall(http.MethodGet, "/v1/usage", nil, nil)
	var page proto.AuditPage
	restored := func(r proto.AuditRecord) bool { return r.Action == "stream.restore" }
	if n.MustCall(http.MethodGet, "/v1/audit?tenant=saved", nil, &page); !slices.ContainsFunc(page.Records, restored) {
		t.Errorf("the audit log has %+v", page.Records)
	}
}
