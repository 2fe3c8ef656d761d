package monitor

import "github.com/flotillamq/flotilla/proto"

type user struct {
	Name        string       `json:"user"`
	Account     string       `json:"account"`
	AccountName string       `json:"account_name"`
	Role        proto.Role   `json:"role"`
	Permissions *permissions `json:"permissions,omitempty"`
}

type permissions struct {
	Publish   proto.SubjectRule `json:"publish,omitzero"`
	Subscribe proto.SubjectRule `json:"subscribe,omitzero"`
	Responses *responses        `json:"responses,omitempty"`
}

type responses struct {
	Max    int   `json:"max"`
	Within int64 `json:"ttl"`
}

// describeUser gives the credential's name, where nats-server would give a token itself.
func describeUser(id *proto.Identity) *answer {
	u := &user{Name: id.Name, Account: id.Tenant, AccountName: id.Tenant, Role: id.Rights.Role}
	if p := id.Rights.Permissions; p != nil {
		u.Permissions = &permissions{p.Publish, p.Subscribe, (*responses)(p.Responses)}
	}
	return &answer{Data: u}
}
