package proto

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto/subject"
)

// Bounds on credentials. They are part of the semantics version.
const (
	maxCredentials        = 256 // of one tenant
	maxLoginBytes         = 512
	maxPermissionPatterns = 256 // of one credential
)

// Role is how much a credential may do. Each includes those before it.
type Role string

// The roles.
const (
	RoleRead     Role = "read"
	RoleApp      Role = "app"
	RoleOperator Role = "operator"
	RoleAdmin    Role = "admin"
)

var roles = []Role{RoleRead, RoleApp, RoleOperator, RoleAdmin}

// Includes is false if either role is unknown.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(roles, other)
	return needed >= 0 && slices.Index(roles, r) >= needed
}

// Validate refuses an unknown role.
func (r Role) Validate() error {
	if !slices.Contains(roles, r) {
		return Errorf(CodeBadRequest, "role %.100q is not one of read, app, operator and admin", r)
	}
	return nil
}

// Rights are what a client may do.
type Rights struct {
	Role Role `json:"role"`
	// Cluster extends the role from its tenant to the nodes and all tenants.
	Cluster bool `json:"cluster,omitempty"`
	// Permissions narrow the role. They speak of NATS subjects, so no other door accepts
	// a credential that has them.
	Permissions *Permissions `json:"permissions,omitempty"`
}

// Permissions limit the subjects of a client.
type Permissions struct {
	Publish   SubjectRule `json:"publish,omitzero"`
	Subscribe SubjectRule `json:"subscribe,omitzero"`
	// Responses lets it answer the requests that it receives, whatever Publish says. With it, an
	// empty Publish.Allow allows nothing else.
	Responses *Responses `json:"responses,omitempty"`
}

// SubjectRule admits what Allow matches, or everything if that is empty, but not what
// Deny matches. To subscribe, a pattern may be followed by a space and one of queue groups.
type SubjectRule struct {
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

// Responses bounds the answers to one request. A negative number is no bound.
type Responses struct {
	Max    int   `json:"max"`
	Within int64 `json:"within"` // nanoseconds
}

// Validate checks the rights on their own.
func (r *Rights) Validate() error {
	p := r.Permissions
	if err := r.Role.Validate(); err != nil || p == nil {
		return err
	}
	publishing := slices.Concat(p.Publish.Allow, p.Publish.Deny)
	all := slices.Concat(publishing, p.Subscribe.Allow, p.Subscribe.Deny)
	if len(all) > maxPermissionPatterns {
		return Errorf(CodeLimit, "a credential's permissions take %d patterns at most", maxPermissionPatterns)
	}
	for i, rule := range all {
		pattern, queue, grouped := strings.Cut(rule, " ")
		if !utf8.ValidString(rule) || !subject.ValidPattern(pattern) || grouped && (i < len(publishing) || !subject.ValidPattern(queue)) {
			return Errorf(CodeBadRequest, "%.300q is not a valid pattern for a permission", rule)
		}
	}
	return nil
}

// CredentialKind says how a client proves that a credential is its own.
type CredentialKind string

// The kinds, and what a Credential's Login is for each.
const (
	KindPassword    CredentialKind = "password"    // the user name
	KindToken       CredentialKind = "token"       // TokenLogin of an API key, a bearer key or a NATS token
	KindNKey        CredentialKind = "nkey"        // the public key
	KindCertificate CredentialKind = "certificate" // a name in a verified client certificate
	// KindAccessKey is only in an Identity: a tenant has those in its Keys.
	KindAccessKey CredentialKind = "access_key"
)

// Credential lets a client log in.
type Credential struct {
	Name  string         `json:"name"` // unique in its tenant
	Kind  CredentialKind `json:"kind"`
	Login string         `json:"login"` // with Kind, unique in the cluster
	// Hash is a password's, as pbkdf2-sha256 or bcrypt. In a node's own Access it may be the
	// password itself, and a token with no Login may have one.
	Hash    string `json:"hash,omitempty"`
	Rights  Rights `json:"rights"`
	Created int64  `json:"created,omitempty"`
}

// AdministersCluster reports whether it can do everything at the operations API, which takes no nkey.
func (c Credential) AdministersCluster() bool {
	return c.Rights == Rights{Role: RoleAdmin, Cluster: true} && c.Kind != KindNKey
}

// TokenLogin is all that is kept of a token.
func TokenLogin(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// UserName is what the holder of a tenant's password credential logs in as. It has the
// tenant in it, so that no tenant can take a name from another, or find that one is taken.
func UserName(tenant, credential string) string {
	if tenant == DefaultTenant {
		return credential
	}
	return credential + "+" + tenant
}

// Validate checks a credential that the cluster is to store for a tenant.
func (c *Credential) Validate(tenant string) error {
	switch {
	case !validLabel(c.Name):
		return Errorf(CodeBadRequest, "credential name %.100q is not valid: it needs %s", c.Name, labelRule)
	case !slices.Contains([]CredentialKind{KindPassword, KindToken, KindNKey, KindCertificate}, c.Kind):
		return Errorf(CodeBadRequest, "kind %.100q is not one of password, token, nkey and certificate", c.Kind)
	case c.Login == "" || len(c.Login) > maxLoginBytes || !utf8.ValidString(c.Login) || strings.ContainsFunc(c.Login, unicode.IsControl):
		return Errorf(CodeBadRequest, "credential %q needs an identity of 1 to %d bytes of text", c.Name, maxLoginBytes)
	case (c.Kind == KindPassword) != (c.Hash != ""), len(c.Hash) > maxLoginBytes, !utf8.ValidString(c.Hash),
		c.Kind == KindPassword && c.Login != UserName(tenant, c.Name):
		return Errorf(CodeBadRequest, "credential %q is malformed", c.Name)
	case c.Rights.Cluster && tenant != DefaultTenant:
		return Errorf(CodeBadRequest, "only credentials of the default tenant can have rights over the cluster")
	}
	return c.Rights.Validate()
}

// NewCredential asks for a credential.
type NewCredential struct {
	Name   string
	Kind   CredentialKind
	Rights Rights
	// Password may be empty, and one is then made up. A token always is.
	Password string
	// Identity is a certificate's name, or a public nkey. For an empty nkey, a pair is made.
	Identity string
}

// Door is a way in for clients.
type Door string

// The doors.
const (
	DoorNATS      Door = "nats"
	DoorMonitor   Door = "monitor" // the NATS monitoring pages
	DoorQueue     Door = "queue"
	DoorQueueHTTP Door = "queue_http"
	DoorMetrics   Door = "metrics"
	DoorAdmin     Door = "admin"
	DoorSQS       Door = "sqs"
)

// Access is what a node's own settings say of who may use it. The zero value leaves
// it open, until the cluster has a credential. Once shared, it is immutable.
type Access struct {
	// Required closes the node even if it has no Credentials.
	Required    bool
	Credentials []LocalCredential
	// Guests say what a client with no credentials is, at those doors of a closed node.
	Guests map[Door]Guest
	// Shut lists the doors that take no such client even while the node is open.
	Shut []Door
	// Tenants are created if they are missing.
	Tenants []LocalTenant
}

// LocalCredential is one of a node's settings. Its tenant may be SystemAccount.
type LocalCredential struct {
	Tenant string
	Credential
	// Doors, unless nil, are the only ones that know it.
	Doors []Door
}

// Guest is a client with no credentials.
type Guest struct {
	Tenant string
	Rights Rights
}

// LocalTenant is a tenant that a node's settings name.
type LocalTenant struct {
	Name string
	// Limits, unless nil, replace the tenant's whenever the settings are read.
	Limits *TenantLimits
}

// Login is what a client presents at a door. With none of the proofs, it is a guest's.
type Login struct {
	Door   Door
	Remote string // host:port
	// Lasting counts it as a connection of its tenant. An HTTP request is not one.
	Lasting bool
	// Tentative is for a door's own attempt, before the client has asked for anything. Its refusal is not audited.
	Tentative bool

	User, Password string
	Token          string
	// Signature is that of Nonce, by the public NKey.
	NKey             string
	Nonce, Signature []byte
	// AccessKey needs Signed, which checks the request against the key's secret.
	AccessKey string
	Signed    func(secret string) bool
	// Certified are the names in a client certificate that has been verified. They count
	// only without another proof.
	Certified []string
}

// CertifiedNames returns the names in a client's certificate, if that was verified: its email
// addresses, DNS names and URIs, its whole subject, and its common name. It takes nil.
func CertifiedNames(state *tls.ConnectionState) []string {
	if state == nil || len(state.VerifiedChains) == 0 {
		return nil
	}
	leaf := state.VerifiedChains[0][0]
	names := slices.Concat(leaf.EmailAddresses, leaf.DNSNames)
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	return slices.DeleteFunc(append(names, leaf.Subject.String(), leaf.Subject.CommonName), func(name string) bool { return name == "" })
}

// Identity is who a client has proved to be.
type Identity struct {
	Tenant    string
	AccountID string
	// Kind and Name are the credential's, and empty for a guest.
	Kind   CredentialKind
	Name   string
	Rights Rights
}

// Anonymous reports whether it has shown no credential.
func (id *Identity) Anonymous() bool { return id.Kind == "" }
