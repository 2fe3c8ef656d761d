package api_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
)

// newEncryptingRig has files that are always under the ring's current key.
func newEncryptingRig(t *testing.T, ring *seal.Ring) *rig {
	r := newRig(t)
	r.service.KeepEncrypted(ring, func() ([]seal.KeyID, error) { return []seal.KeyID{ring.Current()}, nil })
	return r
}

func TestAnEncryptedArchiveOpensOnlyForItsOwner(t *testing.T) {
	t.Parallel()
	ring := seal.NewRing([]byte("first"))
	r := newEncryptingRig(t, ring)
	root := r.closed("acme", "rival")
	acme, rival := r.login(r.token(root, "acme", proto.RoleAdmin)), r.login(r.token(root, "rival", proto.RoleAdmin))
	_, err := acme.CreateStream(r.ctx, plainStream("SECRETS"))
	r.must(err)
	var own, whole bytes.Buffer
	r.must(errors.Join(acme.Backup(r.ctx, "SECRETS", &own), root.BackUpCluster(r.ctx, &whole), acme.DeleteStream(r.ctx, "SECRETS")))
	if bytes.Contains(own.Bytes(), []byte("SECRETS")) || bytes.Contains(whole.Bytes(), []byte("acme")) {
		t.Fatal("an archive shows what it holds")
	}
	restore := func(as *api.Session, b []byte) error {
		_, err := as.Restore(r.ctx, bytes.NewReader(b), proto.RestoreOptions{})
		return err
	}
	r.wantRefused(restore(rival, own.Bytes()), proto.CodeForbidden)
	r.wantRefused(restore(rival, whole.Bytes()), proto.CodeForbidden)
	r.wantRefused(restore(acme, whole.Bytes()), proto.CodeForbidden)
	r.wantRefused(restore(acme, own.Bytes()[:own.Len()-1]), proto.CodeBadArchive)
	r.wantRefused(restore(acme, own.Bytes()[:20]), proto.CodeBadArchive)
	r.wantRefused(restore(acme, append(slices.Clone(own.Bytes()), 0)), proto.CodeBadArchive)

	ring.Rotate([]byte("second"), []byte("first"))
	r.must(restore(acme, own.Bytes()))
	r.must(restore(root, own.Bytes()))
	r.must(restore(rival, r.archiveOf([]proto.StreamConfig{plainStream("PLAIN")})))
	r.wantStreams("SECRETS")

	r.must(errors.Join(acme.DeleteStream(r.ctx, "SECRETS"), r.service.DeleteTenant(r.ctx, "acme")))
	_, err = root.CreateTenant(r.ctx, "acme", proto.TenantLimits{})
	r.must(err)
	r.wantRefused(restore(r.login(r.token(root, "acme", proto.RoleAdmin)), own.Bytes()), proto.CodeForbidden)

	_, err = newRig(t).service.Restore(r.ctx, &whole, proto.RestoreOptions{})
	r.wantRefused(err, proto.CodeMissingKey)
}

func TestAClusterBackupCarriesAccessToANewCluster(t *testing.T) {
	t.Parallel()
	ring := seal.NewRing([]byte("at rest"))
	from, to := newEncryptingRig(t, ring), newEncryptingRig(t, ring)
	from.service.SetSecretKeys([]byte("one cluster key"))
	to.service.SetSecretKeys([]byte("another"))
	root, limits := from.closed("acme", "configured"), proto.TenantLimits{Streams: 7}
	tenants := []string{proto.DefaultTenant, "acme", "configured"}
	logins, keys := map[string]proto.Login{}, map[string]proto.Account{}
	for _, tenant := range tenants {
		from.must(from.service.ChangeTenant(from.ctx, tenant, proto.TenantChange{Limits: &limits, AuditData: new(true)}))
		key, err := from.service.CreateKey(from.ctx, tenant, proto.RoleApp)
		from.must(err)
		logins[tenant], keys[tenant] = from.token(root, tenant, proto.RoleRead), key
	}
	var file bytes.Buffer
	from.must(root.BackUpCluster(from.ctx, &file))

	// The new cluster's settings have made records of their own.
	access := rootAccess
	access.Tenants = []proto.LocalTenant{{Name: "configured"}, {Name: proto.DefaultTenant, Limits: &limits}}
	to.service.SetAccess(access)
	var providing sync.WaitGroup
	t.Cleanup(providing.Wait)
	providing.Go(func() { to.service.RunAccess(to.ctx) })
	to.await("the settings' tenants", func() bool { return len(to.meta.Tenants()) == 2 })
	restored, err := to.service.Restore(to.ctx, &file, proto.RestoreOptions{})
	if to.must(err); len(restored.Streams) > 0 {
		t.Errorf("the cluster's own streams were carried: %+v", restored.Streams)
	}
	for _, tenant := range tenants {
		got, want := *to.meta.Tenant(tenant), *from.meta.Tenant(tenant)
		if got.Keys, want.Keys = nil, nil; !reflect.DeepEqual(got, want) {
			t.Errorf("restored %+v, want %+v", got, want)
		}
		to.login(logins[tenant])
		to.login(proto.Login{Door: proto.DoorSQS, AccessKey: keys[tenant].AccessKey, Signed: func(secret string) bool { return secret == keys[tenant].Secret }})
	}
}

// atEnd calls a function in place of giving any bytes.
type atEnd func()

func (f atEnd) Read([]byte) (int, error) { f(); return 0, io.EOF }

func TestTheSpoolHoldsNoPlainText(t *testing.T) {
	t.Parallel()
	r, body := newRig(t), make([]byte, 300<<10)
	_, _ = rand.Read(body)
	r.create(plainStream("A"))
	r.send(proto.Message{Subject: "a", Body: body})
	var file bytes.Buffer
	r.must(errors.Join(r.Backup(r.ctx, "A", &file), r.DeleteStream(r.ctx, "A")))
	if !bytes.Contains(file.Bytes(), body[5000:][:32]) {
		t.Fatal("the test needs an archive that shows the body")
	}
	var spooled []byte
	_, err := r.Restore(r.ctx, io.MultiReader(&file, atEnd(func() {
		paths, _ := filepath.Glob(filepath.Join(r.spool, "*"))
		spooled, _ = os.ReadFile(paths[0])
	})), proto.RestoreOptions{})
	if r.must(err); len(spooled) < len(body)/2 || bytes.Contains(spooled, body[5000:][:32]) {
		t.Errorf("the spool of %d bytes is too short to tell, or shows the body", len(spooled))
	}
}

func TestTheStatusSaysWhatARotationStillNeeds(t *testing.T) {
	t.Parallel()
	r, ring := newRig(t), seal.NewRing([]byte("first"))
	first, second := ring.Current(), seal.IDOf([]byte("second"))
	var mu sync.Mutex
	needed, failure := []seal.KeyID{first, 0, first}, error(nil)
	set := func(err error, keys ...seal.KeyID) {
		mu.Lock()
		defer mu.Unlock()
		needed, failure = keys, err
	}
	r.service.KeepEncrypted(ring, func() ([]seal.KeyID, error) {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(needed), failure
	})
	await := func(want proto.Encryption) {
		t.Helper()
		r.await(fmt.Sprintf("%+v", want), func() bool {
			node, err := r.service.Node(r.ctx, "a")
			return err == nil && reflect.DeepEqual(node.Encryption, &want)
		})
	}
	await(proto.Encryption{Key: first.String(), Plain: true})
	set(nil, first)
	await(proto.Encryption{Key: first.String(), Settled: true})

	ring.Rotate([]byte("second"))
	if got := r.service.Encryption(); !reflect.DeepEqual(got, proto.Encryption{Key: second.String(), OldKeys: []string{first.String()}}) {
		t.Fatalf("right after a rotation, the status is %+v", got)
	}
	set(errors.New("a directory cannot be read"), second)
	r.service.KeysChanged()
	await(proto.Encryption{Key: second.String()})
	set(nil, second)
	await(proto.Encryption{Key: second.String(), Settled: true})
}
