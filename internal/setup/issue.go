package setup

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Issuer issues further certificates in a directory that Init made.
type Issuer struct {
	Dir      string
	ValidFor time.Duration
	// Renew replaces a certificate. With it there must be one, and without it none.
	Renew bool
}

// Node issues a node's certificate, and returns what to tell the operator.
// A renewal for no hosts keeps those of the old one.
func (i Issuer) Node(n Node) (advice string, err error) {
	path := filepath.Join(i.Dir, nodesDir, n.Name, certificateFile)
	if i.Renew && len(n.Hosts) == 0 {
		n.Hosts, err = hostsOf(path)
	} else {
		err = n.defaultHost()
	}
	if err != nil {
		return "", err
	}
	if advice, err = i.issue(path, n.template()); err != nil {
		return "", err
	}
	if i.Renew {
		return advice + "Put it in the place of the node's, and send the node SIGHUP.\n", nil
	}
	// The copies in Dir are out of date once the keys have been rotated.
	return advice + fmt.Sprintf("The node also needs a running node's %s, %s and %s,\nand its %s with another name, host and paths, and without expect.\n",
		authorityFile, clusterKeyFile, encryptionKeyFile, settingsFile), nil
}

// Client issues a client's certificate, and returns what to tell the operator.
func (i Issuer) Client(name string) (advice string, err error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if advice, err = i.issue(filepath.Join(i.Dir, clientsDir, name+".pem"), template); err != nil {
		return "", err
	}
	return advice + fmt.Sprintf("It logs in as the certificate credential whose identity is %q.\n", name), nil
}

func (i Issuer) issue(path string, template *x509.Certificate) (report string, _ error) {
	ca, err := readAuthority(i.Dir)
	if err != nil {
		return "", err
	}
	switch _, err := os.Lstat(path); {
	case err == nil && !i.Renew:
		return "", fmt.Errorf("%s exists: pass --renew to replace it", path)
	case err != nil && i.Renew:
		return "", fmt.Errorf("there is nothing to renew: %w", err)
	}
	pair, err := ca.issue(template, i.ValidFor)
	if err != nil {
		return "", err
	}
	write := create
	if i.Renew {
		write = replace
	}
	return fmt.Sprintf("Wrote a certificate for %d days, with its key, to %s.\n", days(i.ValidFor), path), write(path, pair)
}

func hostsOf(path string) ([]string, error) {
	pair, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return nil, fmt.Errorf("read the hosts of the certificate to renew: %w", err)
	}
	hosts := pair.Leaf.DNSNames
	for _, ip := range pair.Leaf.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts, nil
}
