package setup

import (
	"fmt"
	"math"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/flotillamq/flotilla/proto"
)

// Ports are a node's.
type Ports struct{ NATS, Queue, HTTP, SQS, Cluster uint16 }

// member is a node with its ports.
type member struct {
	Node
	Ports
}

func (m member) address(port uint16) string { return joinPort(m.Hosts[0], port) }

func joinPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// layOut gives the nodes that share a host ports of their own.
func (c *Cluster) layOut() ([]member, error) {
	var members []member
	neighbours, taken := map[string]int{}, map[string]bool{}
	for _, n := range c.Nodes {
		m, host := member{n, c.Ports}, n.Hosts[0]
		if n.onLoopback() {
			host = n.listenHost()
		}
		for _, port := range []*uint16{&m.NATS, &m.Queue, &m.HTTP, &m.SQS, &m.Cluster} {
			number := int(*port) + neighbours[host]
			if *port == 0 || number > math.MaxUint16 {
				return nil, fmt.Errorf("%s cannot listen on port %d", n.Name, number)
			}
			*port = uint16(number)
			address := joinPort(host, *port)
			if taken[address] {
				return nil, fmt.Errorf("two listeners would share %s: choose ports that are further apart", address)
			}
			taken[address] = true
		}
		neighbours[host]++
		members = append(members, m)
	}
	return members, nil
}

// nodeSettings is the part of a node's YAML file that Init writes.
type nodeSettings struct {
	Name       string `yaml:"name"`
	Production bool   `yaml:"production"`
	DataDir    string `yaml:"data_dir"`

	Advertise   string   `yaml:"advertise"`
	NATSAddr    string   `yaml:"nats_addr"`
	QueueAddr   string   `yaml:"queue_addr"`
	HTTPAddr    string   `yaml:"http_addr"`
	SQSAddr     string   `yaml:"sqs_addr"`
	ClusterAddr string   `yaml:"cluster_addr"`
	Join        []string `yaml:"join"`
	Expect      int      `yaml:"expect"`

	ClusterKeyFile    string       `yaml:"cluster_key_file"`
	EncryptionKeyFile string       `yaml:"encryption_key_file"`
	CertFile          string       `yaml:"tls_cert_file"`
	ClientCAFile      string       `yaml:"tls_client_ca_file"`
	ClientCerts       string       `yaml:"tls_client_certs"`
	Credentials       []credential `yaml:"credentials"`
}

type credential struct {
	Name      string     `yaml:"name"`
	Role      proto.Role `yaml:"role"`
	Cluster   bool       `yaml:"cluster"`
	TokenHash string     `yaml:"token_hash"`
}

func (c *Cluster) settings(m member, all []member, token string) ([]byte, error) {
	listen := func(port uint16) string { return joinPort(m.listenHost(), port) }
	own := func(file string) string { return filepath.Join(c.ConfigDir, m.Name, file) }
	s := nodeSettings{
		Name: m.Name, Production: true, DataDir: filepath.Join(c.DataDir, m.Name), Advertise: m.Hosts[0],
		NATSAddr: listen(m.NATS), QueueAddr: listen(m.Queue), HTTPAddr: listen(m.HTTP), SQSAddr: listen(m.SQS), ClusterAddr: listen(m.Cluster),
		Expect: len(all), ClusterKeyFile: own(clusterKeyFile), EncryptionKeyFile: own(encryptionKeyFile),
		CertFile: own(certificateFile), ClientCAFile: own(authorityFile), ClientCerts: "optional",
		Credentials: []credential{{Name: "admin", Role: proto.RoleAdmin, Cluster: true, TokenHash: proto.TokenLogin(token)}},
	}
	for _, founder := range all {
		s.Join = append(s.Join, founder.address(founder.Cluster))
	}
	return yaml.Marshal(s)
}

func (c *Cluster) nextSteps(members []member) string {
	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	in := func(parts ...string) string { return quote(filepath.Join(c.Dir, filepath.Join(parts...))) }
	say("Wrote the keys, certificates and settings of %d nodes to %s.", len(members), c.Dir)
	if c.ConfigDir != filepath.Join(c.Dir, nodesDir) {
		say("\nCopy each node's directory to its machine, for the user that will run it:")
		for _, m := range members {
			say("  %s  to  %s on %s", in(nodesDir, m.Name), quote(filepath.Join(c.ConfigDir, m.Name)), m.Hosts[0])
		}
	}
	say("\nStart the nodes:")
	var servers []string
	for _, m := range members {
		say("  flotilla serve -c %s", quote(filepath.Join(c.ConfigDir, m.Name, settingsFile)))
		servers = append(servers, "https://"+m.address(m.HTTP))
	}
	say("\nLog in as the administrator:")
	say("  export FLOTILLA_SERVER=%s", quote(strings.Join(servers, ",")))
	say("  export FLOTILLA_CA_FILE=%s", in(authorityFile))
	say("  export FLOTILLA_TOKEN_FILE=%s", in(tokenFile))
	say("  flotilla cluster status")
	say("\nKeep a safe copy of this directory: without %s, stored data and backups are lost.", encryptionKeyFile)
	say("Clients need %s. The nodes need neither %s nor %s.", authorityFile, authorityKeyFile, tokenFile)
	say(`The certificates last %d days: renew them with "flotilla cert node".`, days(c.ValidFor))
	return text.String()
}

var plainWord = regexp.MustCompile(`^[\w/.,:@+-]+$`)

// quote makes text one word of a shell's.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
