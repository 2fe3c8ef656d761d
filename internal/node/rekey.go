package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/internal/datadir"
	"github.com/flotillamq/flotilla/store/seal"
)

// rekey has each owner of files follow the current key, and gathers the keys that they need.
// The identity goes first: a start without that key then fails before it opens anything else.
func (e *engine) rekey(dir *datadir.Dir) ([]seal.KeyID, error) {
	identity, identityErr := dir.Rekey()
	group, groupErr := e.group.Rekey()
	streams, streamsErr := e.host.KeysInUse() // the host follows the ring by itself
	return slices.AppendSeq(slices.Concat(identity, group), maps.Keys(streams)), errors.Join(identityErr, groupErr, streamsErr)
}

// explainKey adds the remedy to a start that has failed for want of a key.
func explainKey(err error) error {
	if !errors.Is(err, seal.ErrKey) {
		return err
	}
	return fmt.Errorf("%w; give that key in encryption_key or encryption_key_file, which take one key a line", err)
}
