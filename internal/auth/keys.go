package auth

// Role is what an API key may do. Each includes those below it.
type Role int

// The roles, from the least.
const (
	None Role = iota // of a missing or wrong key
	Read
	Operator
	Admin
)

// Keys are the API keys that a node accepts.
type Keys struct{ grants []grant }

type grant struct {
	key  digest
	role Role
}

// NewKeys takes each key's role.
func NewKeys(roles map[string]Role) *Keys {
	k := new(Keys)
	for key, role := range roles {
		k.grants = append(k.grants, grant{digestOf(key), role})
	}
	return k
}

// Role returns what the bearer of key may do.
func (k *Keys) Role(key string) Role {
	role, given := None, digestOf(key)
	if k == nil || key == "" {
		return None
	}
	for _, g := range k.grants { // to the end, whichever matches
		if g.key.equal(given) {
			role = g.role
		}
	}
	return role
}
