package config

import (
	"strings"
	"testing"
)

// FuzzFile checks that no file panics, from its bytes to the rules that span
// settings. It stops short of opening what the file names.
func FuzzFile(f *testing.F) {
	f.Add([]byte("name: a\ntag: [zone:a, disk:ssd]\njoin:\n  - &x a.internal\n  - *x\nexpect: 3\n"))
	f.Add([]byte("nats_addr: \"[::1]:4222\"\nnats_max_pending: 1GiB\nnats_max_connections: 10\nrebuild_after: 1h\n"))
	f.Add([]byte("\xff\xfen\x00:\x00 \x00a\x00"))
	f.Add([]byte("log:\n  level: debug\n---\n"))
	f.Add([]byte("P: 1\nport: $P\nserver_tags: [a]\njetstream { store_dir: d, max_mem: 4G }\nauthorization { timeout: 1 }\n"))
	f.Add([]byte("cluster {\n listen: \":1\"\n authorization { user: u, pass: p }\n routes = [nats://u:p@self:1, b]\n}\n"))
	f.Add([]byte(`{"MelonMQ": {"TcpPort": "1", /**/ "Security:Users": {"a": "b"}, "Security": {"ApiKeys": [{"Key": "k", "Role": "read"},]}}}`))
	f.Add([]byte(`{"MelonMQ": {"Cluster": {"Enabled": true, "SharedKey": "k", "SeedNodes": ["http://self:9090", "http://b"]}}, "Urls": {}}`))
	f.Add([]byte("credentials:\n- {name: a, role: app, certificate: 'O=x, CN=a', permissions: {publish: {deny: a}, responses: true}}\ntenants: [{name: t, limits: {rates: {bytes_in: 1KB}}}]\n"))
	f.Add([]byte("no_auth_user: a\naccounts { A { jetstream { disk: 1G }, users: [{user: a, permissions: {sub: [a], allow_responses: {max: 2}}}] }, $SYS {} }\n"))
	f.Fuzz(func(_ *testing.T, raw []byte) {
		l := loader{given: make(map[string]value)}
		text := decode(raw)
		if lower := strings.ToLower(text); len(includesOf(text)) > 0 || strings.Contains(lower, "tcptls") || strings.Contains(lower, "_file") {
			return
		}
		if file, err := parseFile("f", text, namedSelf); err == nil && l.merge(file, environment{}, nil, namedSelf) == nil {
			l.fillJoinPorts()
			_ = l.settleAccess()
			_ = l.check()
		}
	})
}

// FuzzValue gives the same text to every setting, as a variable or a flag could.
func FuzzValue(f *testing.F) {
	for _, text := range []string{"", "off", "[::1]:4222", "a:1,b", "64 MiB", "1h30m", "true", "99999999999999999999GB"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range settings {
			var c Config
			if s.set(&c, text) != nil {
				continue
			}
			if n, ok := s.get(&c).(int); ok && n < 0 {
				t.Errorf("%s took %q as %d", s.key, text, n)
			}
		}
	})
}
