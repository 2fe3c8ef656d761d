package deploy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestTheChartsPodsFormACluster(t *testing.T) {
	t.Parallel()
	m := render(t, "serviceMonitor: {enabled: true}")
	set := m.named(t, "StatefulSet", fullName)
	container := set.at("spec.template.spec.containers.0")
	s := &stage{t: t, binary: harness.Binary(t), authority: m.named(t, "Secret", fullName+"-tls").files()["ca.crt"]}
	for ordinal := range decode[int](t, set.text("spec.replicas")) {
		s.nodes = append(s.nodes, pod(t, m, set, fmt.Sprintf("%s-%d", fullName, ordinal)))
	}
	s.start()

	for _, kind := range []string{"startupProbe", "livenessProbe", "readinessProbe"} {
		probe := container.at(kind + ".httpGet")
		wantHTTPPort(t, container, probe.text("port"))
		s.awaitAll(kind, func(n *node) error {
			_, err := s.get(n, request{scheme: strings.ToLower(probe.text("scheme")), path: probe.text("path")})
			return err
		})
	}
	s.wantClosed()
	s.wantReplication(m.named(t, "Secret", fullName+"-keys").files()["admin.token"])
	s.awaitAll("flotilla health", func(n *node) error { return s.exec(n, "health") })
	for _, host := range []string{fullName, fullName + ".shop", fullName + ".shop.svc", fullName + ".shop.svc.cluster.local", "localhost"} {
		_, err := s.get(s.nodes[0], request{host: host, path: "/livez"})
		check(t, err)
	}

	scrape := scrapeOf(t, m, container)
	refused := scrape
	refused.path = "/v1/audit"
	if _, err := s.get(s.nodes[0], refused); !hasStatus(err, http.StatusForbidden) {
		t.Errorf("the scraper's token asked for the audit log, and got %v", err)
	}
	queries := slices.Concat(dashboardQueries(t), alertQueries(t))
	harness.Await(t, "the nodes to export all that the dashboard and the alerts name", func() error {
		exported := exports{}
		for _, n := range s.nodes {
			text, err := s.get(n, scrape)
			if err != nil {
				return err
			}
			exported.add(text)
		}
		return exported.cover(queries)
	})
}

// pod does the kubelet's work, and that of the cluster's DNS.
func pod(t *testing.T, m manifests, set object, podName string) *node {
	spec, peers := set.at("spec.template.spec"), m.named(t, "Service", set.text("spec.serviceName"))
	peers.want(`{spec.clusterIP: None, spec.publishNotReadyAddresses: true}`)
	if !peers.selects("spec.selector", set.pairs("spec.template.metadata.labels")) {
		t.Fatal("the headless Service does not select the pods")
	}
	n, domain := readDockerfile(t).container(t, podName), peers.text("metadata.name")+"."+namespace+".svc.cluster.local"
	n.hosts, n.args, n.state = []string{podName + "." + domain, domain}, decode[[]string](t, spec.text("containers.0.args")), ""
	for _, variable := range spec.items("containers.0.env") {
		value := variable.text("value")
		if variable.text("valueFrom.fieldRef.fieldPath") == "metadata.name" {
			value = podName
		}
		for earlier, text := range n.env {
			value = strings.ReplaceAll(value, "$("+earlier+")", text)
		}
		n.env[variable.text("name")] = value
	}
	sources := map[string]object{}
	for _, volume := range spec.items("volumes") {
		if secret := volume.text("secret.secretName"); secret != "" {
			volume.want(`secret.defaultMode: 0o440`)
			sources[volume.text("name")] = m.named(t, "Secret", secret)
		} else {
			sources[volume.text("name")] = m.named(t, "ConfigMap", volume.text("configMap.name"))
		}
	}
	for _, mount := range spec.items("containers.0.volumeMounts") {
		if mount.text("name") == set.text("spec.volumeClaimTemplates.0.metadata.name") {
			n.state = mount.text("mountPath")
			continue
		}
		for file, text := range sources[mount.text("name")].files() {
			n.files[mount.text("mountPath")+"/"+file] = text
		}
	}
	return n
}

func wantHTTPPort(t *testing.T, container object, portName string) {
	t.Helper()
	if !slices.ContainsFunc(container.items("ports"), func(p object) bool { return p.text("name") == portName && p.text("containerPort") == httpPort }) {
		t.Errorf("the port %q is not the HTTP listener's", portName)
	}
}

// scrapeOf returns the request that the ServiceMonitor has Prometheus make.
func scrapeOf(t *testing.T, m manifests, container object) request {
	monitor := m.named(t, "ServiceMonitor", fullName)
	endpoint, targets := monitor.at("spec.endpoints.0"), 0
	for _, o := range m {
		if o.text("kind") != "Service" || !monitor.selects("spec.selector.matchLabels", o.pairs("metadata.labels")) {
			continue
		}
		for _, port := range o.items("spec.ports") {
			if port.text("name") == endpoint.text("port") {
				wantHTTPPort(t, container, port.text("targetPort"))
				targets++
			}
		}
	}
	secret := func(path string) string {
		return m.named(t, "Secret", endpoint.text(path+".name")).files()[endpoint.text(path+".key")]
	}
	if trusted := secret("tlsConfig.ca.secret") == m.named(t, "Secret", fullName+"-tls").files()["ca.crt"]; targets != 1 || !trusted {
		t.Errorf("the ServiceMonitor scrapes each pod %d times; it trusts their authority: %t", targets, trusted)
	}
	endpoint.want(`relabelings.0: {action: replace, targetLabel: job, replacement: ` + fullName + `}`)
	return request{endpoint.text("scheme"), endpoint.text("tlsConfig.serverName"), endpoint.text("path"), secret("authorization.credentials")}
}
