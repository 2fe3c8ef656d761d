package schema

import "time"

// Identity is who a client has logged in as.
type Identity struct {
	Tenant    string `json:"tenant"`
	AccountID string `json:"account_id"`
	// Credential and Kind are empty for a guest.
	Credential string `json:"credential,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Role       string `json:"role"`
	Cluster    bool   `json:"cluster"` // the role extends to the nodes and all tenants
}

// NewCredential asks for a credential, by default a token.
type NewCredential struct {
	Name        string       `json:"name"`
	Kind        string       `json:"kind,omitempty"`
	Role        string       `json:"role"`
	Cluster     bool         `json:"cluster,omitempty"`
	Permissions *Permissions `json:"permissions,omitempty"`
	// Password is made up if it is empty.
	Password string `json:"password,omitempty"`
	// Identity is a name in a client certificate, or a public nkey. For an empty nkey, a pair is made.
	Identity string `json:"identity,omitempty"`
}

// Permissions limit the subjects of a NATS client. No other protocol takes a credential that has them.
type Permissions struct {
	Publish   SubjectRule `json:"publish,omitzero"`
	Subscribe SubjectRule `json:"subscribe,omitzero"`
	// Responses lets it answer the requests that it receives, whatever Publish says.
	Responses *Responses `json:"responses,omitempty"`
}

// SubjectRule admits what Allow matches, or everything if that is empty, but not what Deny
// matches. To subscribe, a pattern may be followed by a space and one of queue groups.
type SubjectRule struct {
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

// Responses bounds the answers to one request, by default to one within two minutes. A negative
// value is no bound.
type Responses struct {
	Max    int      `json:"max,omitempty"`
	Within Duration `json:"within,omitempty"`
}

// Credential lets a client log in to a tenant.
type Credential struct {
	Name        string       `json:"name"`
	Tenant      string       `json:"tenant"`
	Kind        string       `json:"kind"`
	Role        string       `json:"role"`
	Cluster     bool         `json:"cluster"`
	Permissions *Permissions `json:"permissions,omitempty"`
	User        string       `json:"user,omitempty"`     // the name that goes with a password
	Identity    string       `json:"identity,omitempty"` // a certificate's name, or a public nkey
	Created     time.Time    `json:"created,omitzero"`
	// Secret is a token, password or nkey seed that was made up. Only the reply to a NewCredential has it.
	Secret string `json:"secret,omitempty"`
}

// CredentialList has a tenant's, oldest first. Those in a node's settings are not among them.
type CredentialList struct {
	Credentials []Credential `json:"credentials"`
}
