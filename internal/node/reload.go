package node

import (
	"context"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/proto"
)

// Reload hands new settings to a running node. It adopts their credentials, certificates
// and keys, or nothing.
type Reload struct {
	Config *config.Config
	// Done is called once they are in force, or with the reason why not.
	Done func(error)
}

func (s *servers) runReloads(ctx context.Context, e *engine, reloads <-chan Reload) {
	for inForce := s.config; ; {
		select {
		case r := <-reloads:
			next, err := inForce.Reloaded(r.Config)
			if err == nil {
				err = s.adopt(e, next)
			}
			if err == nil {
				inForce = next
			}
			r.Done(err)
		case <-ctx.Done():
			return
		}
	}
}

// adopt does what can fail first.
func (s *servers) adopt(e *engine, next *config.Config) error {
	if len(next.ClusterKeys) > 0 {
		if err := e.links.SetKeys(next.ClusterKeys.Strings()...); err != nil {
			return err
		}
		e.gateway.SetSecretKeys(next.ClusterKeys.Bytes()...)
	}
	e.ring.Rotate(next.EncryptionKeys.Bytes()...)
	e.gateway.KeysChanged()
	s.current.Store(&next.TLS)
	e.gateway.SetAccess(proto.Access(next.Access))
	for _, warning := range next.Warnings {
		s.logger.Warn().Msg(warning)
	}
	return nil
}
