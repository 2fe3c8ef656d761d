package replica

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

const storeDir = "/streams/1"

func TestAShortTailReachesItsFileWithoutFurtherWrites(t *testing.T) {
	c := newCluster(t, "a")
	fs, r := c.nodes["a"].fs, c.replica("a")
	r.files.Lock() // or a checkpoint could write it
	defer r.files.Unlock()
	for _, body := range []string{"the first tail", "the second tail"} {
		c.publish(body)
		c.await(body, func() bool {
			names, err := fs.List(storeDir)
			c.must(err)
			return slices.ContainsFunc(names, func(name string) bool {
				data, _ := vfs.ReadFile(fs, filepath.Join(storeDir, name))
				return bytes.Contains(data, []byte(body))
			})
		})
	}
}

func TestATailThatCannotBeWrittenStopsTheReplicaAndIsNotLost(t *testing.T) {
	for _, failure := range []error{syscall.EIO, syscall.ENOSPC} {
		t.Run(failure.Error(), func(t *testing.T) {
			c := newCluster(t, "a")
			c.info()
			fs, r := c.nodes["a"].fs, c.replica("a")
			fs.SetHook(func(op faultfs.Op) error {
				if op.Kind == faultfs.OpWrite && strings.HasPrefix(op.Path, storeDir) {
					return failure
				}
				return nil
			})
			seq := c.publish("acknowledged")
			c.await("the quarantine", func() bool {
				fault := r.fault.Load()
				return fault != nil && errors.Is(*fault, failure)
			})
			if fs.SetHook(nil); !vfs.Full(failure) { // room is enough for a full disk
				c.powerOff("a")
				c.start("a")
			}
			if got := c.body(seq); got != "acknowledged" {
				t.Errorf("got %q", got)
			}
		})
	}
}
