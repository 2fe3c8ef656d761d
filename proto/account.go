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
	MaxTenantNameBytes = 64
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

// Tenant is one that an operator has created. Once shared, it is immutable.
type Tenant struct {
	Name      string      `json:"name"`
	AccountID string      `json:"account_id"`
	Created   int64       `json:"created,omitempty"`
	Keys      []AccessKey `json:"keys,omitempty"` // oldest first
}

// AccessKey signs a tenant's requests.
type AccessKey struct {
	ID      string `json:"id"`
	Secret  string `json:"secret"`
	Created int64  `json:"created,omitempty"`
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
	if name == "" || len(name) > MaxTenantNameBytes || strings.Trim(name, nameCharacters) != "" || strings.ContainsAny(name[:1], "._-") {
		return Errorf(CodeBadRequest, "tenant name %.100q is not valid: it needs 1 to %d letters, digits or any of . _ - and starts with a letter or digit", name, MaxTenantNameBytes)
	}
	return nil
}

// Validate checks the tenant on its own.
func (t *Tenant) Validate() error {
	switch err := CheckTenantName(t.Name); {
	case err != nil:
		return err
	case len(t.AccountID) != len(DefaultAccountID) || strings.Trim(t.AccountID, digits) != "" || t.AccountID == DefaultAccountID:
		return Errorf(CodeBadRequest, "tenant %q needs an account id of 12 digits, not all zero", t.Name)
	case len(t.Keys) > MaxTenantKeys:
		return Errorf(CodeLimit, "tenant %q has reached its limit of %d access keys", t.Name, MaxTenantKeys)
	}
	for i, key := range t.Keys {
		if !key.wellFormed() || t.KeyIndex(key.ID) != i {
			return Errorf(CodeBadRequest, "tenant %q has an access key that is malformed or repeated", t.Name)
		}
	}
	return nil
}

func (k AccessKey) wellFormed() bool {
	_, err := base64.StdEncoding.DecodeString(k.Secret)
	return IsAccessKey(k.ID) && len(k.Secret) == secretBytes && err == nil
}

// KeyIndex returns -1 if the tenant has no such key.
func (t *Tenant) KeyIndex(id string) int {
	return slices.IndexFunc(t.Keys, func(k AccessKey) bool { return k.ID == id })
}

// TenantNotFound is the error for a tenant that does not exist.
func TenantNotFound(name string) *Error {
	return Errorf(CodeTenantNotFound, "tenant %.100q not found", name)
}
