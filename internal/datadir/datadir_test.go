package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// visit opens the directory, commits it if asked to, and closes it.
func visit(t *testing.T, path string, commit bool) *Dir {
	t.Helper()
	d, err := Open(vfs.Disk{}, path, nil)
	check(t, err)
	if commit {
		check(t, d.Commit())
	}
	check(t, d.Close())
	return d
}

func fill(t *testing.T, dir string) {
	t.Helper()
	check(t, os.MkdirAll(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "file"), []byte("data"), 0o600))
}

func TestAnIdentityLastsOnceCommitted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "data")
	died := visit(t, path, false)
	fill(t, died.WALDir())
	check(t, os.Mkdir(died.MetaDir(), 0o700))

	first := visit(t, path, true)
	if !died.Fresh || !first.Fresh || first.ID == "" || first.ID == died.ID {
		t.Fatalf("before a commit: %+v, then %+v", died, first)
	}
	fill(t, first.MetaDir())
	if again := visit(t, path, true); again.Fresh || again.ID != first.ID {
		t.Fatalf("committed %s, then found %+v", first.ID, again)
	}
}

// A lock belongs to an open file, so a second Open meets it as a second process would.
func TestASecondOpenIsRefused(t *testing.T) {
	path := t.TempDir()
	d, err := Open(vfs.Disk{}, path, nil)
	check(t, err)
	wantRefusal := func(want string) {
		t.Helper()
		if _, err := Open(vfs.Disk{}, path, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %s", err, want)
		}
	}
	wantRefusal(fmt.Sprintf("%s is in use by another process (pid %d)", path, os.Getpid()))
	check(t, os.Remove(filepath.Join(path, "holder")))
	wantRefusal(path + " is in use by another process;")
	check(t, d.Close())
	visit(t, path, false)
}

func TestDataWithoutAnIdentityIsDamage(t *testing.T) {
	for _, dir := range []func(*Dir) string{(*Dir).MetaDir, (*Dir).StreamsDir} {
		d := visit(t, t.TempDir(), true)
		fill(t, dir(d))
		for _, path := range d.identityPaths() {
			check(t, os.Remove(path))
		}
		for range 2 { // the second shows that a failure lets go of the lock
			if _, err := Open(vfs.Disk{}, d.path, nil); !errors.Is(err, vfs.ErrDamaged) {
				t.Fatalf("with data in %s: %v", dir(d), err)
			}
		}
	}
}

func TestABadIdentityFileIsNeverAFreshStart(t *testing.T) {
	good := identityFormat.Seal(proto.Encode(identity{ID: "a"}))
	flipped := append([]byte(nil), good...)
	flipped[vfs.HeaderSize+3] ^= 1
	for name, c := range map[string]struct {
		file []byte
		want error
	}{
		"empty":         {nil, vfs.ErrDamaged},
		"short":         {good[:len(good)-1], vfs.ErrDamaged},
		"flipped":       {flipped, vfs.ErrDamaged},
		"newer version": {vfs.Format{Magic: identityFormat.Magic, Version: 2}.Seal(nil), proto.ErrNewerFormat},
		"newer field":   {identityFormat.Seal(proto.Encode(map[int]string{1: "a", 99: "b"})), proto.ErrNewerFormat},
	} {
		d := visit(t, t.TempDir(), false)
		check(t, os.WriteFile(d.identityPaths()[0], c.file, 0o600))
		if _, err := Open(vfs.Disk{}, d.path, nil); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestEitherIdentityFileRestoresTheOther(t *testing.T) {
	first := visit(t, t.TempDir(), true)
	fill(t, first.MetaDir())
	for _, path := range first.identityPaths() {
		for _, spoil := range []func() error{func() error { return os.Remove(path) }, func() error { return os.Truncate(path, 9) }} {
			check(t, spoil())
			if d := visit(t, first.path, true); d.ID != first.ID || !strings.Contains(fmt.Sprint(d.Damage), path+" is damaged") {
				t.Fatalf("without %s: %+v", path, d)
			}
			if d := visit(t, first.path, false); d.Damage != nil {
				t.Fatalf("it was not restored: %v", d.Damage)
			}
		}
	}
}

func TestTheIdentityFormatIsPermanent(t *testing.T) {
	path := t.TempDir()
	check(t, vfs.Format{Magic: "FLOTNODE", Version: 1}.Write(vfs.Disk{}, filepath.Join(path, "identity"), []byte("\xa1\x01\x64node")))
	if d := visit(t, path, false); d.ID != "node" {
		t.Fatalf("read %q", d.ID)
	}
}

func TestAFileIsNotADirectory(t *testing.T) {
	dir := t.TempDir()
	fill(t, dir)
	path := filepath.Join(dir, "file")
	if _, err := Open(vfs.Disk{}, path, nil); err == nil || !strings.Contains(err.Error(), path+": not a directory") {
		t.Fatal(err)
	}
}
