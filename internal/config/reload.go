package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// reloadable reports whether a running node adopts a setting.
func reloadable(key string) bool {
	return strings.HasPrefix(key, "tls_") || slices.Contains([]string{keyLogLevel, keyRequireAuth, keySQSRequireAuth}, key) ||
		slices.Contains([]string{keyClusterKey, keyEncryptionKey, keyAdminToken}, strings.TrimSuffix(key, fileSuffix))
}

// NeedsRestart returns the keys that differ in next, and that a running node
// cannot adopt.
func (c *Config) NeedsRestart(next *Config) []string {
	var keys []string
	for _, s := range settings {
		if !reloadable(s.key) && !reflect.DeepEqual(s.get(c), s.get(next)) {
			keys = append(keys, s.key)
		}
	}
	return keys
}

// Reloaded returns the settings of a node that runs with c, once it has adopted the credentials,
// certificates and keys of next. Its Warnings are those of the change. The listeners stay as they
// are, so it is they that must be fit for the new rules.
func (c *Config) Reloaded(next *Config) (*Config, error) {
	switch {
	case len(c.ClusterKeys) > 0 && len(next.ClusterKeys) == 0:
		return nil, fmt.Errorf("%s is no longer set, which needs a restart", keyClusterKey)
	case len(c.EncryptionKeys) > 0 && len(next.EncryptionKeys) == 0:
		return nil, fmt.Errorf("%s is no longer set, but the node's files need it", keyEncryptionKey)
	}
	for _, listener := range clientListeners {
		if c.address(listener.key) != "" && (c.TLS[listener.door] == nil) != (next.TLS[listener.door] == nil) {
			return nil, fmt.Errorf("turning TLS on or off for %s needs a restart", listener.key)
		}
	}
	r := *c
	r.Access, r.guestsChosen, r.TLS, r.Warnings = next.Access, next.guestsChosen, next.TLS, nil
	r.ClusterKeys, r.EncryptionKeys = next.ClusterKeys, next.EncryptionKeys
	if r.evadesClientCerts() {
		return nil, fmt.Errorf("requiring client certificates on %s needs a restart, since the node runs with %s", keyNATSAddr, keyNATSTLSOptional)
	}
	// Revoking the last credential, or a file that is half written, must not let everybody in.
	if c.Access.Closed() && !r.Access.Closed() {
		r.Access.Required = true
		r.Warnings = []string{"the settings no longer require credentials, but the node does until it is restarted"}
	}
	if missing := r.shortfalls(); r.Production && len(missing) > 0 {
		return nil, fmt.Errorf("%s needs %s", keyProduction, strings.Join(missing, "; "))
	}
	return &r, r.checkExposure(func(key string) string { return key })
}
