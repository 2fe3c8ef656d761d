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
		slices.ContainsFunc(keySettings, func(s keySetting) bool { return s.key == strings.TrimSuffix(key, fileSuffix) })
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

// CheckReload says why a node that started with c cannot go from the credentials, certificates
// and keys of inForce to those of next.
func (c *Config) CheckReload(inForce, next *Config) error {
	switch {
	case len(inForce.ClusterKeys) > 0 && len(next.ClusterKeys) == 0:
		return fmt.Errorf("%s is no longer set, which needs a restart", keyClusterKey)
	case len(inForce.EncryptionKeys) > 0 && len(next.EncryptionKeys) == 0:
		return fmt.Errorf("%s is no longer set, but the node's files need it", keyEncryptionKey)
	}
	for _, listener := range clientListeners {
		if c.address(listener.key) != "" && (c.TLS[listener.door] == nil) != (next.TLS[listener.door] == nil) {
			return fmt.Errorf("turning TLS on or off for %s needs a restart", listener.key)
		}
	}
	return nil
}
