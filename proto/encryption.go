package proto

// Encryption is how far a node's files are under its current key. Keys appear as their ids.
type Encryption struct {
	// Key is what the node encrypts with. It is empty while encryption is off.
	Key string `json:"key,omitempty"`
	// OldKeys are the others that its files may still need.
	OldKeys []string `json:"old_keys,omitempty"`
	// Plain means that some of its files may not be encrypted yet, though it has a key.
	Plain bool `json:"plain,omitempty"`
	// StaleSecrets counts the SQS secrets that are still under an earlier cluster key.
	StaleSecrets int `json:"stale_secrets,omitempty"`
	// Settled means that none of that remains, so the node needs only its first keys.
	Settled bool `json:"settled"`
}

// Behind reports whether anything is known to be under another key than the current one.
func (e Encryption) Behind() bool { return e.Plain || len(e.OldKeys) > 0 || e.StaleSecrets > 0 }
