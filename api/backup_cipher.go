package api

import (
	"bufio"
	"errors"
	"io"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/store/seal"
)

// All tenants' archives share the node's key, so an encrypted one has a scope: the
// account id of its tenant, which no later tenant of that name has, or else clusterScope.
const clusterScope = "cluster"

// writeArchive has fill write the records of an archive, which is encrypted if the node's files are.
func (s *Service) writeArchive(w io.Writer, scope string, fill func(*archive.Writer) error) error {
	finish := func() error { return nil }
	if s.storage.keys.Current() != 0 {
		sealed, err := s.storage.keys.NewWriter(w, scope)
		if err != nil {
			return err
		}
		w, finish = sealed, sealed.Close
	}
	out := archive.NewWriter(w)
	if err := fill(out); err != nil {
		return err
	}
	if err := out.Close(); err != nil {
		return err
	}
	return finish()
}

// openArchive decrypts an archive if need be. With clusterScope it opens one of any scope.
func (s *Service) openArchive(r io.Reader, scope string) (io.Reader, error) {
	from := bufio.NewReader(r)
	if encrypted, err := seal.IsStream(from); !encrypted {
		return from, err
	}
	sealed, err := seal.NewReader(from)
	switch {
	case err != nil:
		return nil, explainBroken(err)
	case scope != clusterScope && sealed.Scope != scope:
		return nil, proto.Errorf(proto.CodeForbidden, "the archive is encrypted, and is not this tenant's; only an admin of the cluster can restore it")
	case sealed.Unlock(s.storage.keys) != nil:
		return nil, proto.Errorf(proto.CodeMissingKey,
			"the archive is encrypted with key %v, which this node lacks; add it to encryption_key or encryption_key_file, after the first", sealed.Key)
	}
	return sealed, nil
}

func explainBroken(err error) error {
	if errors.Is(err, seal.ErrBroken) {
		return proto.Errorf(proto.CodeBadArchive, "the encrypted archive is not usable: %v", err)
	}
	return err
}

func (t *Tenant) scope() string { return "account " + t.account.record.Load().AccountID }
