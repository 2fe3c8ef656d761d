package config

import (
	"fmt"

	"github.com/flotillamq/flotilla/proto"
)

// Access is who may use the node. Like a Secret, it stays out of logs: it may hold passwords.
type Access proto.Access

func (a Access) String() string { return fmt.Sprintf("[%d credentials]", len(a.Credentials)) }

// MarshalText implements encoding.TextMarshaler.
func (a Access) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

func (l *loader) settleAccess() {
	if l.SQS.RequireAuth {
		l.Access.Shut = append(l.Access.Shut, proto.DoorSQS)
	}
	for _, token := range l.adminTokens.Strings() {
		l.Access.Credentials = append(l.Access.Credentials, proto.LocalCredential{Tenant: proto.DefaultTenant, Credential: proto.Credential{
			Name: keyAdminToken, Kind: proto.KindToken, Login: proto.TokenLogin(token), Rights: proto.Rights{Role: proto.RoleAdmin, Cluster: true},
		}})
	}
	l.adminTokens, l.tls.password = nil, nil // printing a Config would show them
}
