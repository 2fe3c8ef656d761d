// Package setup makes the files of a secure first cluster: a certificate
// authority, the keys, and for each node a certificate and its settings.
//
// Invariants:
//   - Only the owner can read what it writes, and it prints no secret.
//   - It replaces nothing but a certificate that it is asked to renew.
//   - A node's directory has neither the authority's key nor the admin token.
//
// It is not for import outside Flotilla, and may change in any release.
package setup

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"time"
)

// The files of a cluster's directory.
const (
	authorityFile    = "ca.pem" // each node has a copy
	authorityKeyFile = "ca-key.pem"
	tokenFile        = "admin.token"
	clientsDir       = "clients"
	nodesDir         = "nodes"

	// In a node's directory.
	settingsFile      = "flotilla.yaml"
	certificateFile   = "node.pem" // with its key, so that one rename replaces both
	clusterKeyFile    = "cluster.key"
	encryptionKeyFile = "encryption.key"
)

// Cluster describes the cluster to make files for.
type Cluster struct {
	Dir   string
	Nodes []Node
	// Ports are those of the first node on each host. Further ones count up.
	Ports Ports
	// ConfigDir and DataDir are where, on its machine, each node has a directory
	// under its name. By default a cluster on loopback runs in Dir, and any other
	// in /etc/flotilla and /var/lib/flotilla.
	ConfigDir, DataDir string
	// ValidFor is the life of the nodes' certificates.
	ValidFor time.Duration
}

// Init writes the cluster's directory, which must be missing or empty, and
// returns what to tell the operator.
func Init(c Cluster) (advice string, err error) {
	if err := c.complete(); err != nil {
		return "", err
	}
	members, err := c.layOut()
	if err != nil {
		return "", err
	}
	ca, err := newAuthority()
	if err != nil {
		return "", err
	}
	token, clusterKey, encryptionKey := newSecret(), newSecret(), newSecret()
	files := map[string][]byte{authorityFile: ca.certificatePEM, authorityKeyFile: ca.keyPEM, tokenFile: []byte(token + "\n")}
	for _, m := range members {
		dir := filepath.Join(nodesDir, m.Name)
		if files[filepath.Join(dir, certificateFile)], err = ca.issue(m.template(), c.ValidFor); err != nil {
			return "", err
		}
		if files[filepath.Join(dir, settingsFile)], err = c.settings(m, members, token); err != nil {
			return "", err
		}
		files[filepath.Join(dir, authorityFile)] = ca.certificatePEM
		files[filepath.Join(dir, clusterKeyFile)] = []byte(clusterKey + "\n")
		files[filepath.Join(dir, encryptionKeyFile)] = []byte(encryptionKey + "\n")
	}
	if err := writeTree(c.Dir, files); err != nil {
		return "", err
	}
	return c.nextSteps(members), nil
}

// complete checks c, and fills in its defaults.
func (c *Cluster) complete() (err error) {
	if err := checkFounders(c.Nodes); err != nil {
		return err
	}
	if c.Dir, err = absolute(c.Dir); err != nil {
		return err
	}
	if c.Nodes[0].onLoopback() {
		c.ConfigDir, c.DataDir = cmp.Or(c.ConfigDir, filepath.Join(c.Dir, nodesDir)), cmp.Or(c.DataDir, filepath.Join(c.Dir, "data"))
	}
	c.ConfigDir, c.DataDir = cmp.Or(c.ConfigDir, "/etc/flotilla"), cmp.Or(c.DataDir, "/var/lib/flotilla")
	for _, dir := range []string{c.ConfigDir, c.DataDir} {
		if !filepath.IsAbs(dir) {
			return fmt.Errorf("%q is a directory on the nodes' machines, so it must be absolute", dir)
		}
	}
	return nil
}

func newSecret() string {
	var secret [32]byte
	_, _ = rand.Read(secret[:]) // documented never to fail
	return hex.EncodeToString(secret[:])
}
