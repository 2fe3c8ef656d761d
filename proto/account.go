package proto

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

// Bounds on tenants. They are part of the semantics version.
const (
	MaxTenants         = 10_000
	MaxTenantKeys      = 16
	maxTenantNameBytes = 64
	// MaxCooldown is how long the cluster remembers that a leased queue was deleted.
	MaxCooldown = time.Hour
)

// DefaultAccountID is that of DefaultTenant.
const DefaultAccountID = "000000000000"

// Keys have the lengths of AWS's, which some tools insist on.
const (
	accessKeyPrefix = "FLOT"
	accessKeyBytes  = 20
	secretBytes     = 40

	digits       = "0123456789"
	base32Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
)

// Tenant is what the cluster knows of one. The default tenant has such a record only once
// something is set in it. Once shared, it is immutable.
type Tenant struct {
	Name      string      `json:"name"`
	AccountID string      `json:"account_id"`
	Created   int64       `json:"created,omitempty"`
	Keys      []AccessKey `json:"keys,omitempty"` // oldest first

	Credentials []Credential `json:"credentials,omitempty"` // oldest first
	Limits      TenantLimits `json:"limits,omitzero"`
	// Suspended refuses its clients, and keeps its data.
	Suspended bool `json:"suspended,omitempty"`
	// AuditData has the audit log record its publishes and reads too.
	AuditData bool `json:"audit_data,omitempty"`
}

// BareDefaultTenant is the record of the default tenant while nothing is set in it.
func BareDefaultTenant() *Tenant { return &Tenant{Name: DefaultTenant, AccountID: DefaultAccountID} }

// AccessKey signs a tenant's requests.
type AccessKey struct {
	ID      string `json:"id"`
	Created int64  `json:"created,omitempty"`
	Role    Role   `json:"role,omitempty"` // empty for RoleOperator
	// The cluster holds the secret only as Sealed. An archive has it as Secret, so that
	// another cluster can use it.
	Secret string `json:"secret,omitempty"`
	Sealed []byte `json:"sealed,omitempty"`
}

// Account is a tenant, as one of its keys shows it.
type Account struct {
	Tenant    string
	ID        string // 12 digits
	AccessKey string
	Secret    string
}

// RestoredTenant is one tenant of an archive.
type RestoredTenant struct {
	Name      string `json:"name"`
	AccountID string `json:"account_id"`
	Keys      int    `json:"keys"`
}

// NewAccountID returns a random one, which does not start with a zero.
func NewAccountID() string {
	const least = 100_000_000_000
	n, _ := rand.Int(rand.Reader, big.NewInt(9*least)) // the system's source never fails
	return fmt.Sprint(least + n.Int64())
}

// NewAccessKey returns a random one.
func NewAccessKey() AccessKey {
	var secret [secretBytes / 4 * 3]byte
	_, _ = rand.Read(secret[:]) // documented never to fail
	return AccessKey{ID: (accessKeyPrefix + rand.Text())[:accessKeyBytes], Secret: base64.StdEncoding.EncodeToString(secret[:])}
}

// IsAccessKey reports whether NewAccessKey could have made the id.
func IsAccessKey(id string) bool {
	return len(id) == accessKeyBytes && strings.HasPrefix(id, accessKeyPrefix) && strings.Trim(id, base32Digits) == ""
}

// CheckTenantName checks the name of any tenant but the default one.
func CheckTenantName(name string) error {
	if !validLabel(name) {
		return Errorf(CodeBadRequest, "tenant name %.100q is not valid: it needs %s", name, labelRule)
	}
	return nil
}

var labelRule = fmt.Sprintf("1 to %d letters, digits or any of . _ - and starts with a letter or digit", maxTenantNameBytes)

func validLabel(name string) bool {
	return name != "" && len(name) <= maxTenantNameBytes && strings.Trim(name, nameCharacters) == "" && !strings.ContainsAny(name[:1], "._-")
}

// Validate checks the tenant on its own.
func (t *Tenant) Validate() error {
	isDefault := t.Name == DefaultTenant
	switch err := CheckTenantName(t.Name); {
	case err != nil && !isDefault:
		return err
	case len(t.AccountID) != len(DefaultAccountID) || strings.Trim(t.AccountID, digits) != "" || (t.AccountID == DefaultAccountID) != isDefault:
		return Errorf(CodeBadRequest, "tenant %q needs an account id of 12 digits, all zero only for the default tenant", t.Name)
	case isDefault && t.Suspended:
		return Errorf(CodeBadRequest, "the default tenant has the cluster's administrators, and cannot be suspended")
	case len(t.Credentials) > maxCredentials:
		return Errorf(CodeLimit, "tenant %q has reached its limit of %d credentials", t.Name, maxCredentials)
	case len(t.Keys) > MaxTenantKeys:
		return Errorf(CodeLimit, "tenant %q has reached its limit of %d access keys", t.Name, MaxTenantKeys)
	}
	for i, key := range t.Keys {
		if !key.wellFormed() || t.KeyIndex(key.ID) != i {
			return Errorf(CodeBadRequest, "tenant %q has an access key that is malformed or repeated", t.Name)
		}
	}
	for i, c := range t.Credentials {
		if err := c.Validate(t.Name); err != nil {
			return err
		}
		if slices.ContainsFunc(t.Credentials[:i], func(e Credential) bool { return e.Name == c.Name || e.Kind == c.Kind && e.Login == c.Login }) {
			return Errorf(CodeCredentialExists, "tenant %q has a credential with the name or the identity of %q", t.Name, c.Name)
		}
	}
	return nil
}

func (k AccessKey) wellFormed() bool {
	_, err := base64.StdEncoding.DecodeString(k.Secret)
	open, sealed := len(k.Secret) == secretBytes && err == nil && k.Sealed == nil, k.Secret == "" && len(k.Sealed) > secretBytes
	return IsAccessKey(k.ID) && (open || sealed) && (k.Role == "" || k.Role.Validate() == nil)
}

// CredentialIndex returns -1 if the tenant has no credential of that name.
func (t *Tenant) CredentialIndex(name string) int {
	return slices.IndexFunc(t.Credentials, func(c Credential) bool { return c.Name == name })
}

// KeyIndex returns -1 if the tenant has no such key.
func (t *Tenant) KeyIndex(id string) int {
	return slices.IndexFunc(t.Keys, func(k AccessKey) bool { return k.ID == id })
}

// TenantNotFound is the error for a tenant that does not exist.
func TenantNotFound(name string) *Error {
	return Errorf(CodeTenantNotFound, "tenant %.100q not found", name)
}
