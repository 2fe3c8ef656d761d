package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
)

var encryptionService = mesh.Service{Name: "api.encryption", Lane: mesh.LaneControl}

const (
	// rekeyPause is the least time between two looks at the files, while any is behind.
	rekeyPause = 250 * time.Millisecond
	// rekeyWarnings is the least time between two reports of a failure.
	rekeyWarnings = time.Minute
)

// storage is what the gateway knows of the encryption of its node's files.
type storage struct {
	keys *seal.Ring
	wake chan struct{}

	mu       sync.Mutex
	needed   []seal.KeyID // by the files, at the last look
	cleanFor *seal.KeyID  // the key that it found them all under, if it did
	reloads  uint64       // a look that began before the latest proves nothing
}

// KeepEncrypted gives the keys of the node's files and backups. Until every file is
// under the current one, it keeps calling rekey, which does some of that work and returns
// the keys that the files need, or zero for plain text. Call it once, before serving.
func (s *Service) KeepEncrypted(keys *seal.Ring, rekey func() ([]seal.KeyID, error)) {
	s.storage.keys, s.storage.wake = keys, make(chan struct{}, 1)
	s.chores.Go(func() {
		for s.settleKeys(rekey) {
			select {
			case <-s.storage.wake:
			case <-s.serving.Done():
				return
			}
		}
	})
}

// KeysChanged says that the encryption keys or the cluster keys may have been rotated.
func (s *Service) KeysChanged() {
	st := &s.storage
	st.mu.Lock()
	defer st.mu.Unlock()
	st.cleanFor = nil
	st.reloads++
	wake.Poke(st.wake)
}

// settleKeys reports false if the node stops first.
func (s *Service) settleKeys(rekey func() ([]seal.KeyID, error)) bool {
	var warned time.Time
	for changed := false; ; {
		changed = changed || s.Encryption().Behind()
		began := time.Now()
		if err := s.storage.look(rekey); err != nil && time.Since(warned) > rekeyWarnings {
			warned = time.Now()
			s.log.Warn().Err(err).Msg("cannot put every file under the current encryption key yet")
		}
		if status := s.Encryption(); status.Settled {
			if changed {
				s.log.Info().Str("key_id", status.Key).Msg("the change of keys is complete: this node needs no earlier key")
			}
			return true
		}
		// A look reads a little of every file, so it gets a tenth of the time at most.
		if !wake.Sleep(s.serving, max(rekeyPause, 10*time.Since(began))) {
			return false
		}
	}
}

func (st *storage) look(rekey func() ([]seal.KeyID, error)) error {
	st.mu.Lock()
	current, reloads := st.keys.Current(), st.reloads
	clean := st.cleanFor != nil && *st.cleanFor == current
	st.mu.Unlock()
	if clean {
		return nil
	}
	needed, err := rekey()
	slices.Sort(needed)
	st.mu.Lock()
	defer st.mu.Unlock()
	st.needed = slices.Compact(needed)
	if err == nil && reloads == st.reloads && slices.Equal(st.needed, []seal.KeyID{current}) {
		st.cleanFor = &current
	}
	return err
}

// Encryption is this node's own status.
func (s *Service) Encryption() proto.Encryption {
	status, st := proto.Encryption{StaleSecrets: s.StaleSecrets()}, &s.storage
	st.mu.Lock()
	defer st.mu.Unlock()
	current := st.keys.Current()
	if current != 0 {
		status.Key = current.String()
	}
	for _, key := range st.needed {
		if key == 0 {
			status.Plain = current != 0
		} else if key != current {
			status.OldKeys = append(status.OldKeys, key.String())
		}
	}
	status.Settled = st.cleanFor != nil && *st.cleanFor == current && status.StaleSecrets == 0
	return status
}

func (s *Service) serveEncryption(request *mesh.Request) { request.Reply(proto.Encode(s.Encryption())) }

// askEncryption fills in the status of each node that answers.
func (s *Service) askEncryption(ctx context.Context, nodes []proto.NodeStatus) {
	ctx, cancel := context.WithTimeout(ctx, maxCensusWait)
	defer cancel()
	var asking sync.WaitGroup
	for i, node := range nodes {
		if !s.mesh.Up(node.ID) {
			continue
		}
		asking.Go(func() {
			var status proto.Encryption
			if body, err := s.mesh.Call(ctx, node.ID, encryptionService); err == nil && proto.DecodeTransient(body, &status) == nil {
				nodes[i].Encryption = &status
			}
		})
	}
	asking.Wait()
}
