package cli

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/store/seal"
)

func soundArchive(t *testing.T) []byte {
	var out bytes.Buffer
	if err := archive.NewWriter(&out).Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// backupMock also moves the test to an empty directory.
func backupMock(t *testing.T, downloads ...any) *mock {
	t.Chdir(t.TempDir())
	return newMock(t, script{
		"GET /v1/cluster": {proto.ClusterInfo{}}, "GET /v1/backup": downloads,
		"GET /v1/cluster/stats": {proto.ClusterStats{}}, "POST /v1/restore": {proto.Restored{}, hangUp},
	})
}

func save(t *testing.T, name string, content []byte) {
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Error(err)
	}
}

func wantFiles(t *testing.T, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	entries, err := os.ReadDir(".")
	for _, entry := range entries {
		content, _ := os.ReadFile(entry.Name())
		got[entry.Name()] = string(content)
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("the directory holds %q (%v), want %q", got, err, want)
	}
}

func breakOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "10000")
	_, _ = w.Write(make([]byte, 5000))
}

func TestABackupThatBreaksOffStartsAfresh(t *testing.T) {
	sound := soundArchive(t)
	m := backupMock(t, breakOff, noLeader, sound)
	m.succeeds("backup create f", "Wrote and verified f")
	m.succeeds("backup check f", "f is sound")
	wantFiles(t, map[string]string{"f": string(sound)})
}

func TestAnEncryptedBackupIsCheckedWithOrWithoutItsKey(t *testing.T) {
	const key = "a key of thirty-two or more characters"
	ring := seal.NewRing([]byte(key))
	var sealed bytes.Buffer
	w, err := ring.NewWriter(&sealed, "cluster")
	if err == nil {
		_, err = w.Write(soundArchive(t))
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	m, id := backupMock(t, sealed.Bytes()), ring.Current().String()
	save(t, "right", []byte("# keys\nanother\n"+key+"\n"))
	save(t, "wrong", []byte("another\n"))
	save(t, "cut", sealed.Bytes()[:sealed.Len()-1])
	m.succeeds("backup create f", "by its checksums. It is encrypted with key "+id)
	m.succeeds("backup check f --encryption-key-file right", "f is sound: 0 streams")
	m.fails("backup check f --encryption-key-file wrong", "it is encrypted with key "+id)
	m.fails("backup check f --encryption-key-file absent", "--encryption-key-file")
	m.fails("backup check cut", "cut short")
	m.fails("backup restore cut", "cut short")
	m.succeeds("backup restore f", "Restored f")
}

func TestAFailedBackupLeavesTheOldOne(t *testing.T) {
	sound := soundArchive(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	m := backupMock(t, sound[:len(sound)-1], breakOff, breakOff, breakOff, func(http.ResponseWriter, *http.Request) { interrupt() })
	m.ctx = ctx
	save(t, "f", []byte("old"))
	m.fails("backup create f", "pass --yes")
	m.fails("backup create . --yes", "not a regular file")
	m.fails("backup create f --yes", "not verified")
	m.fails("backup create f --yes", "broke off 3 times")
	m.fails("backup create f --yes", "interrupted")
	wantFiles(t, map[string]string{"f": "old"})
}

func TestABackupOverwritesOnlyWhatWasAgreed(t *testing.T) {
	sound := soundArchive(t)
	m := backupMock(t, func(w http.ResponseWriter, _ *http.Request) {
		save(t, "f", []byte("another's"))
		_, _ = w.Write(sound)
	})
	m.fails("backup create f", "appeared while the backup ran")
	wantFiles(t, map[string]string{"f": "another's"})
	m.succeeds("backup create f --yes")
	wantFiles(t, map[string]string{"f": string(sound)})
}

func TestARestoreChecksFirstAndUploadsOnce(t *testing.T) {
	sound := soundArchive(t)
	m := backupMock(t)
	save(t, "sound", sound)
	save(t, "cut", sound[:len(sound)-1])
	m.fails("backup restore cut", "cut: ")
	m.succeeds("backup restore sound --replicas 1", "Restored sound")
	m.url += "," + m.url
	m.fails("backup restore sound", "may have taken effect")
	want := []string{"POST /v1/restore?replicas=1 " + string(sound), "POST /v1/restore " + string(sound)}
	if got := m.changes(); !slices.Equal(got, want) {
		t.Errorf("sent %q", got)
	}
}
