package store

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

var rewriteGolden = flag.Bool("rewrite", false, "rewrite the files in testdata")

// The formats are permanent. If this fails, stores on users' disks may no longer
// open: add a version rather than rewrite the file.
func TestFormatVersion1(t *testing.T) {
	const golden = "testdata/version1.txt"
	fs := faultfs.New(1)
	o := small(fs)
	o.Owner = "owner"
	s := mustCreate(t, o)
	appendNumbered(s, 7)
	s.Skip(8)
	s.Append(&proto.Message{Subject: "all", Header: []byte("h"), Body: []byte("b"), ID: "i", OrderKey: "k", NotBefore: 1, TTL: 2}, 9)
	s.Remove(1)
	s.Remove(5)
	c := s.BeginCheckpoint(Position{Index: 1, Term: 2, ConfigIndex: 3, Config: []byte("peers")})
	check(t, c.Write([]byte("state")))
	c.Finish()

	var dump strings.Builder
	for _, path := range filesOf(t, fs, "") {
		data, err := vfs.ReadFile(fs, path)
		check(t, err)
		if strings.HasSuffix(path, segmentSuffix) { // its salt is random
			copy(data, segmentFormat.AppendHeader(nil, vfs.Salt{}))
		}
		fmt.Fprintf(&dump, "%s\n%s\n", filepath.Base(path), hex.Dump(data))
	}
	if *rewriteGolden {
		check(t, os.WriteFile(golden, []byte(dump.String()), 0o600))
	}
	want, err := os.ReadFile(golden)
	check(t, err)
	equal(t, "files", dump.String(), string(want))
	equal(t, "contents", imageOf(t, mustOpen(t, o)), imageOf(t, s))
}
