package config

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
)

const (
	withUser = " MelonMQ__Security__RequireAuth=true MelonMQ__Security__RequireHashedPasswords=false MelonMQ__Security__Users__alice=" + testKey
	withKey  = " MelonMQ__Security__RequireAdminApiKey=true MelonMQ__Security__AdminApiKey=" + testKey
	withTLS  = " MelonMQ__TcpTls__Enabled=true MelonMQ__TcpTls__CertificatePath=c.pfx MelonMQ__TcpTls__CertificatePassword=" + testKey
	staged   = " ASPNETCORE_ENVIRONMENT=Production"
	inPeers  = `"Cluster": {"Enabled": true, "SharedKey": "` + testKey + `", `
)

func section(members string) string { return `{"MelonMQ": {` + members + `}}` }

func certificateFile(t *testing.T) map[string]string {
	t.Helper()
	p := newPKI(t)
	return map[string]string{"c.pfx": contentsOf(t, p.PKCS12(p.server, testKey))}
}

func TestEveryKeyOfAnAppSettingsFile(t *testing.T) {
	text, err := os.ReadFile("testdata/appsettings.json")
	if err != nil {
		t.Fatal(err)
	}
	c := input{json: "\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n"), files: certificateFile(t)}.mustLoad(t)
	wantEqual(t, "listeners", []string{c.QueueAddr, c.HTTPAddr, c.ClusterAddr, c.NATSAddr, c.SQSAddr},
		[]string{"0.0.0.0:5673", "127.0.0.1:9091", "127.0.0.1:6223", "", ""})
	wantEqual(t, "policy", c.QueuePolicy, proto.QueuePolicy{
		MaxDeliveries: 5, AckTimeout: 5 * time.Minute, DedupWindow: 24 * time.Hour, Capacity: 50, GCDurable: true, GCInterval: 7 * time.Second, GCIdle: 8 * time.Second,
	})
	wantEqual(t, "values", []any{c.Name, c.DataDir, c.QueueMaxMessageSize, c.QueueMaxConnections, c.QueueIdleTimeout, c.MetricsPath, c.AllowedOrigins, c.LogLevel},
		[]any{"b", "melon data", 2048, 9, 1500 * time.Millisecond, "/prom", []string{"https://app.example"}, zerolog.WarnLevel})
	wantEqual(t, "cluster", []any{c.Join, c.Expect, c.ExpectAmong, c.ExpectUnsure, strings.Join(c.ClusterKeys.Strings(), "")},
		[]any{[]string{"127.0.0.1:6222", "127.0.0.1:6223", "127.0.0.1:6224"}, 2, 3, false, testKey})
	wantEqual(t, "access", whoMay(t, c), []string{
		"password Alice: $G app at [queue]", "token " + proto.TokenLogin("root") + ": $G admin cluster at [queue_http metrics admin monitor]",
		"token " + proto.TokenLogin("look") + ": $G read cluster at [queue_http metrics admin monitor]", "guest at queue_http: $G read",
	})
	wantEqual(t, "TLS", []any{len(c.TLS), c.TLS[proto.DoorQueue].ClientAuth}, []any{1, tls.RequireAndVerifyClientCert})
	wantEqual(t, "OTLP", []any{c.OTLP.Endpoint.String(), c.OTLP.Protocol, c.OTLP.Interval, c.OTLP.Timeout, c.OTLP.Attributes},
		[]any{"http://localhost:4318", OTLPOverGRPC, 5 * time.Second, 10 * time.Second, map[string]string{"service.name": "MelonMQ.Broker", "service.version": "1.1.0"}})
	ignored := strings.Fields("BatchFlushMs CompactionThresholdMB HeartbeatInterval JwtSecret JwtExpirationMinutes " +
		"DiscoveryIntervalSeconds NodeTimeoutSeconds EnableReplication Logging ConnectionStrings")
	for _, key := range ignored {
		wantWarning(t, c, key+" has no effect")
	}
	wantEqual(t, "warnings", len(c.Warnings), len(ignored))
	encoded, err := json.Marshal(c)
	if printed := fmt.Sprintf("%+v %s", c, encoded); err != nil || strings.Contains(printed, testKey) || strings.Contains(printed, "pbkdf2") {
		t.Errorf("printed %s, %v", printed, err)
	}
}

func TestMelonDefaultsComeWithTheFileAlone(t *testing.T) {
	c := input{json: "{} // nothing"}.mustLoad(t)
	wantEqual(t, "file", []any{c.QueuePolicy.Capacity, c.QueueMaxConnections, len(c.AllowedOrigins), c.NATSAddr, c.ClusterAddr, c.Access, len(c.Warnings)},
		[]any{uint64(10000), 1000, 2, "", "", Access{}, 0})
	c = input{yaml: "queue_addr: 127.0.0.2:1", env: "MelonMQ__TcpPort=2"}.mustLoad(t)
	wantEqual(t, "variables", []any{c.QueuePolicy.Capacity, c.QueueAddr, c.NATSAddr}, []any{uint64(0), "127.0.0.2:2", "127.0.0.1:4222"})
	c = input{json: "{}", env: keyVariable, flags: "--nats-addr 127.0.0.1:1 --join a"}.mustLoad(t)
	wantEqual(t, "asked for", []string{c.NATSAddr, c.ClusterAddr}, []string{"127.0.0.1:1", "127.0.0.1:6222"})
}

func TestMelonSourcesOverrideInOrder(t *testing.T) {
	in := input{
		json: section(`"TcpPort": 1, "HttpPort": 2, "MaxConnections": 1, "ChannelCapacity": 1, "DataDirectory": "file",
			"Security": {"AllowedOrigins": ["http://a", "http://b"], "Users": {"alice": "old"}}`),
		files: map[string]string{"appsettings.Development.json": `{"melonmq:httpport": "3", "MELONMQ": {"MaxConnections": 2, "TcpPort": null}}`},
		env: "ASPNETCORE_ENVIRONMENT=development MelonMQ__MaxConnections=3 MelonMQ__ChannelCapacity=3 FLOTILLA_QUEUE_CAPACITY=4 MelonMQ__TcpPort= " +
			"MelonMQ__Security__AllowedOrigins__1=http://c MelonMQ__Security__AllowedOrigins__10=http://e MelonMQ__Security__AllowedOrigins__2=http://d" +
			withUser + " MELONMQ__SECURITY__USERS__ALICE=new",
		flags: "--data-dir flag",
	}
	c := in.mustLoad(t)
	wantEqual(t, "values", []any{c.QueueAddr, c.HTTPAddr, c.QueueMaxConnections, c.QueuePolicy.Capacity, c.DataDir, c.AllowedOrigins, c.Access.Credentials[0].Login, c.Access.Credentials[0].Hash},
		[]any{"127.0.0.1:1", "127.0.0.1:3", 3, uint64(4), "flag", []string{"http://a", "http://c", "http://d", "http://e"}, "alice", "new"})

	c = input{json: "{}", files: map[string]string{"appsettings.Production.json": section(`"TcpPort": 5`)}}.mustLoad(t)
	wantEqual(t, "with no environment", []any{c.QueueAddr, c.Production}, []any{"127.0.0.1:5", false})
	c = input{flags: "-c broker.cfg", files: map[string]string{"broker.cfg": `{"MelonMQ:TcpPort": 6}`}}.mustLoad(t)
	wantEqual(t, "under another name", c.QueueAddr, "127.0.0.1:6")
}

func TestCredentialsStandInForInsecure(t *testing.T) {
	c := input{env: withUser + withKey + withTLS + staged, flags: "--nats-addr :1 --queue-addr :2 --http-addr :3 --admin-addr :4 --sqs-addr :5", files: certificateFile(t)}.mustLoad(t)
	wantEqual(t, "held to Flotilla's own checks", c.Production, false)
}

func TestOneOfMelonsDoorsMayStayOpen(t *testing.T) {
	const user, key = "password alice: $G app at [nats queue]; ", "token KEY: $G admin cluster at [nats queue_http metrics admin monitor]; "
	const metrics = "guest at metrics: $G read"
	for env, want := range map[string]string{
		withUser:           user + metrics + "; guest at queue_http: $G admin",
		withKey:            key + metrics + "; guest at queue: $G app",
		withUser + withKey: user + key + metrics,
		withTLS:            "",
		withTLS + " MelonMQ__TcpTls__ClientCertificateRequired=true": metrics + "; guest at queue: $G app; guest at queue_http: $G admin",
	} {
		c := input{env: env, files: certificateFile(t)}.mustLoad(t)
		wantEqual(t, env, []any{strings.Join(whoMay(t, c), "; "), c.Access.Closed()}, []any{want, want != ""})
	}
	c := input{env: withUser, conf: "authorization { token: t }"}.mustLoad(t)
	wantEqual(t, "guests beside another file's credentials", len(c.Access.Guests), 0)
}

func TestSeeds(t *testing.T) {
	for members, want := range map[string]string{
		`"NodeAddress": "http://A:9090", "SeedNodes": ["http://a:9090/", "http://b:9091", "http://c"]`: ":6222 a [a:6222 b:6223 c:6222] 2 false",
		`"NodeAddress": "http://a:9090", "SeedNodes": ["http://b:9091", "http://c:9092"]`:              ":6222 a [b:6223 c:6224] 2 true",
		`"NodeAddress": "http://[::1]:9095"`:                                                           "[::1]:6227  [] 1 false",
		`"SeedNodes": ["http://localhost:9090"]`:                                                       "127.0.0.1:6222  [] 1 false",
	} {
		file, err := parseFile("appsettings.json", section(inPeers+members+"}"), namedSelf)
		l := loader{given: make(map[string]value)}
		if err == nil {
			err = l.merge(file, environment{}, nil, namedSelf)
		}
		if err == nil {
			err = l.complete()
		}
		wantEqual(t, members, fmt.Sprintln(l.ClusterAddr, l.Advertise, l.Join, l.Expect, l.ExpectUnsure, err), want+" <nil>\n")
	}
}

func TestMelonWarnings(t *testing.T) {
	for want, in := range map[string]input{
		"the key is unknown; did you mean MelonMQ:TcpPort?": {json: section(`"TcpProt": 1`)},
		"MelonMQ__Colour has no effect":                     {env: "MelonMQ__Colour=red"},
		"it belongs in the section MelonMQ":                 {json: `{"TcpPort": 1}`},
		"MaxMessageSize is lowered to 8MB":                  {json: section(`"MaxMessageSize": 16777216`)},
		"RequireAuth is off":                                {env: withUser + " MelonMQ__Security__RequireAuth=false"},
		"RequireAdminApiKey is off":                         {env: "MelonMQ__Security__AdminApiKey=k"},
		"is compared as plain text":                         {env: withUser + " MelonMQ__Security__Users__bob=pbkdf2-sha256$1$a$b"},
		"AllowedHosts is replaced":                          {json: `{"AllowedHosts": "localhost"}`},
		"data already holds files":                          {json: "{}", files: map[string]string{"data/q.log": ""}},
		"appsettings.json is not read":                      {flags: "-c appsettings.Staging.json", files: map[string]string{"appsettings.json": "{}", "appsettings.Staging.json": "{}"}},
	} {
		wantWarning(t, in.mustLoad(t), want)
	}
}

func TestWhatStopsAMelonStart(t *testing.T) {
	const protective = "looks meant to protect the server"
	pfx := certificateFile(t)
	file := func(members string) input { return input{json: section(members)} }
	for _, c := range []struct {
		in   input
		want string
	}{
		{input{json: "{\n\"a\" 1}"}, "appsettings.json is not valid JSON: line 2"},
		{input{json: "[]"}, "expected an object"},
		{input{json: strings.Repeat(`{"a":`, 600) + "1" + strings.Repeat("}", 600)}, "nested too deeply"},
		{input{json: "{}", files: map[string]string{"appsettings.Production.json": "{"}}, "appsettings.Production.json is not valid JSON"},
		{file(`"Security:AdminApiKey": "` + testKey + `\x"`), `each \ doubled`},
		{file("\"TcpPort\": 1,\n\"tcpport\": 2"), "line 2: MelonMQ:tcpport: already set on line 1"},
		{file(`"TcpPort": 0`), `MelonMQ:TcpPort: "0" is not a whole number from 1 to 65535`},
		{file(`"HttpPort": 65536`), "from 1 to 65535"},
		{file(`"TcpPort": [1]`), "MelonMQ:TcpPort: expected a single value"},
		{file(`"TcpBindAddress": "broker"`), "neither an IP address nor localhost"},
		{file(`"TcpBindAddress": "0.0.0.0"`), "pass --insecure"},
		{file(`"MaxMessageSize": 1023`), "from 1024"},
		{file(`"MaxConnections": 0`), "from 1"},
		{file(`"QueueGC": {"IntervalSeconds": 0}`), "from 1"},
		{file(`"QueueGC": {"MaxQueues": -1}`), "from 0"},
		{file(`"Observability:Prometheus:EndpointPath": "metrics"`), "must begin with /"},
		{file(`"Observability:Prometheus:EndpointPath": "/queues"`), "is taken"},
		{file(`"Observability:Otlp:Enabled": true`), "Otlp:Endpoint: expected a URL"},
		{file(`"Observability:Otlp": {"Enabled": true, "Endpoint": "http://a", "TimeoutMs": 999}`), "from 1000"},

		{file(`"Security": true`), "expected an object"},
		{file(`"Security:RequireAuth": {}`), "expected a single value"},
		{file(`"Security:RequireAuth": "ture"`), "neither true nor false"},
		{file(`"Security:RequireAuth": true`), "nobody could log in"},
		{file(`"Security:Users:a": "` + testKey + `"`), "not a valid hash"},
		{file(`"Security:RequireAdminApiKey": true`), "no request could pass"},
		{file(`"Security:ApiKeys": [{"Key": "k", "Role": "root"}]`), "Role: expected one of"},
		{file(`"Security:ApiKeys": [{"Role": "read"}]`), "the key is empty"},
		{file(`"Security:ApiKeys": {"` + testKey + `": "read"}`), "expected a list"},
		{file(`"Security:ApiKeys": [{"Key": "k", "Role": "read", "Expires": 1}]`), protective},
		{file(`"Security:AllowedOrigins": ["*"]`), "wildcard"},
		{file(`"Security:AllowedOrigins": "http://a"`), "expected a list"},
		{file(`"Security:RequireAuht": true`), protective + "; did you mean MelonMQ:Security:RequireAuth?"},
		{file(`"Secrity:ProtectReadEndpoints": true`), protective},
		{file(`"RequireAuth": true`), protective},
		{file(`"Tls:Enabled": true`), protective},
		{input{json: `{"MelonQM:Security:ProtectReadEndpoints": true}`}, protective},
		{input{json: `{"Security": {"Users": {"a": "b"}}}`}, protective},
		{input{json: `{"Urls": "https://localhost:1"}`}, protective},
		{input{env: "MelonMQ_Security_RequireAuth=true"}, protective},
		{input{json: `{"AllowedHosts": "a"}`, env: withKey, flags: "--http-addr :1"}, "cannot filter by host"},
		{file(`"EnableAuth": true`), "protects nothing"},
		{file(`"Observability:Prometheus:RequireAdminApiKey": true`), "protects nothing"},
		{file(`"TcpTls:ClientCertificateRequired": true`), "protects nothing"},
		{file(`"TcpTls:CheckCertificateRevocation": true`), "cannot check whether a certificate is revoked"},
		{input{env: withTLS}, "open c.pfx"},
		{input{env: withTLS + "x", files: pfx}, "the password does not open it"},

		{input{env: withUser, flags: "--http-addr :1"}, "pass --insecure"},
		{input{env: withKey, flags: "--queue-addr :1"}, "pass --insecure"},
		{input{env: withKey + " MelonMQ__Security__ProtectReadEndpoints=false", flags: "--http-addr :1"}, "has the role read"},

		{file(inPeers + `"NodeId": " "}`), "needs a name"},
		{file(inPeers + `"SeedNodes": ["a:9090"]}`), "SeedNodes:0: expected a URL"},
		{file(inPeers + `"DiscoveryIntervalSeconds": 15}`), "must be more than"},
		{file(inPeers + `"Consistency": "all"}`), "expected one of leader, quorum"},
		{file(`"Cluster": {"Enabled": true, "SeedNodes": ["http://127.0.0.1:9091"]}`), "needs the key"},

		{input{env: staged}, "needs MelonMQ:Security:RequireAuth; MelonMQ:TcpTls:Enabled; MelonMQ:Security:RequireAdminApiKey"},
		{input{env: "ASPNETCORE_ENVIRONMENT=Staging" + withUser + withKey}, "production (ASPNETCORE_ENVIRONMENT) needs MelonMQ:TcpTls:Enabled"},
		{input{json: section(`"Security:AllowedOrigins": []`), env: staged}, "an origin in"},
		{input{json: section(inPeers + `"RequireQuorumForWrites": false}`), env: staged}, "Consistency=quorum; MelonMQ:Cluster:RequireQuorumForWrites; three"},
	} {
		_, err := c.in.load(t)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), testKey) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.100s %s:\ngot  %v\nwant %s, on one line and without the key", c.in.json, c.in.env, err, c.want)
		}
	}
}

func TestTheAppSettingsExampleLoads(t *testing.T) {
	page, err := os.ReadFile("../../docs/from-melonmq.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```jsonc")
	example, _, _ = strings.Cut(example, "```")
	c := input{json: example, env: "MelonMQ__Security__Users__alice=a MelonMQ__Security__ApiKeys__0__Key=k"}.mustLoad(t)
	wantEqual(t, "the key's role", c.Access.Credentials[1].Rights.Role, proto.RoleRead)
}
