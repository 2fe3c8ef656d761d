package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

func TestTheIdentityFollowsTheKeyAndIsNotReplacedWithoutIt(t *testing.T) {
	path, ring := t.TempDir(), seal.NewRing([]byte("first"))
	plain := visit(t, path, true)
	d, err := Open(vfs.Disk{}, path, ring)
	check(t, err)
	for _, want := range []seal.KeyID{0, ring.Current()} {
		if found, err := d.Rekey(); err != nil || !slices.Equal(found, []seal.KeyID{want, want}) {
			t.Fatalf("Rekey found keys %v, %v; want %v", found, err, want)
		}
	}
	check(t, d.Close())
	for _, file := range d.identityPaths() {
		if b, err := os.ReadFile(file); err != nil || strings.Contains(string(b), plain.Key) {
			t.Fatalf("%s shows the node's secret, or gives %v", file, err)
		}
	}
	wantRefused := func(keys *seal.Ring, file string) {
		t.Helper()
		if _, err := Open(vfs.Disk{}, path, keys); !errors.Is(err, seal.ErrKey) || !strings.Contains(err.Error(), file) {
			t.Fatalf("Open gave %v, want a missing key for %s", err, file)
		}
	}
	wantRefused(nil, "identity")
	wantRefused(seal.NewRing([]byte("wrong")), "identity")

	d, err = Open(vfs.Disk{}, path, ring)
	if check(t, err); d.ID != plain.ID || d.Key != plain.Key || d.Fresh {
		t.Fatalf("the identity has changed to %s", d.ID)
	}
	check(t, errors.Join(d.Close(), os.Mkdir(d.MetaDir(), 0o700)))
	check(t, identityFormat.With(seal.NewRing([]byte("earlier"))).Write(vfs.Disk{}, filepath.Join(d.MetaDir(), "member"), nil))
	wantRefused(ring, "member")
}
