package deploy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/internal/release"
	"github.com/flotillamq/flotilla/tests/harness"
)

// fullName is that of the release's objects.
const fullName = "mq-flotilla"

const everyOption = `
replicas: 5
image: {repository: team/flotilla, tag: "7", pullSecrets: [pull]}
clusterDomain: east.internal
keys: {existingSecret: my-keys, encryptAtRest: false}
tls: {existingSecret: my-tls}
settings: {max_file_store: 50000000000, credentials: [{name: app, role: app, token_file: /app/token}]}
storage: {size: 1Ti, className: fast}
service: {type: LoadBalancer, annotations: {team: shop}}
antiAffinity: preferred
nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: ssd, operator: Exists}]}]}}
nodeSelector: {pool: brokers}
tolerations: [{key: brokers, operator: Exists}]
priorityClassName: high
updateStrategy: OnDelete
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
podAnnotations: {team: shop}
podLabels: {team: shop, app.kubernetes.io/name: other}
extraEnv: [{name: GOGC, value: "200"}]
extraVolumes: [{name: app, secret: {secretName: app}}]
extraVolumeMounts: [{name: app, mountPath: /app}]
networkPolicy: {enabled: true, clients: [], scrapers: [{namespaceSelector: {matchLabels: {team: monitoring}}}]}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
`

func TestTheChartPassesLint(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"", everyOption} {
		output(t, helm(t, values, "lint", "--strict"))
	}
	if got := decode[map[string]string](t, harness.Source(t, "deploy/helm/flotilla/Chart.yaml")); got["appVersion"] != release.Version {
		t.Errorf("the chart is for %s, and the release is %s", got["appVersion"], release.Version)
	}
}

func TestTheChartsDefaults(t *testing.T) {
	t.Parallel()
	m := render(t, "", "--kube-version", "1.30.0")
	set := m.named(t, "StatefulSet", fullName)
	set.want(`{spec.replicas: 3, spec.podManagementPolicy: Parallel}`)
	set.at("spec.template.spec").want(`
automountServiceAccountToken: false
enableServiceLinks: false
securityContext.runAsNonRoot: true
securityContext.seccompProfile.type: RuntimeDefault
containers.0.securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
containers.0.lifecycle.preStop.sleep.seconds: 5
affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.0.topologyKey: kubernetes.io/hostname`)
	ids := set.at("spec.template.spec.securityContext")
	if user := readDockerfile(t)["USER"][0]; ids.text("runAsUser")+":"+ids.text("fsGroup") != user {
		t.Errorf("the pods do not run as the image's %s", user)
	}
	budget := m.named(t, "PodDisruptionBudget", fullName)
	budget.want(`spec.maxUnavailable: 1`)
	if pod := set.pairs("spec.template.metadata.labels"); !budget.selects("spec.selector.matchLabels", pod) || !m.named(t, "Service", fullName).selects("spec.selector", pod) {
		t.Error("the disruption budget or the Service does not select the pods")
	}
	keys := m.named(t, "Secret", fullName+"-keys")
	if keys.text("immutable") != "true" || keys.pairs("metadata.annotations")["helm.sh/resource-policy"] != "keep" {
		t.Error("the keys could be replaced or deleted")
	}

	larger := render(t, "replicas: 5", "--kube-version", "1.30.0")
	if larger.named(t, "StatefulSet", fullName).text("spec.template") != set.text("spec.template") {
		t.Error("scaling would restart the pods")
	}
	secrets := slices.Concat(slices.Collect(maps.Values(keys.files())), slices.Collect(maps.Values(larger.named(t, "Secret", fullName+"-keys").files())))
	if slices.Sort(secrets); len(slices.Compact(secrets)) != 8 {
		t.Error("the keys of two installs are not all different")
	}
	older := render(t, "settings: {log_level: debug}", "--kube-version", "1.29.0").named(t, "StatefulSet", fullName)
	older.want(`spec.template.spec.containers.0.lifecycle: null`)
	if path := "spec.template.metadata.annotations"; older.text(path) == set.text(path) {
		t.Error("a change of settings would not restart the pods")
	}
}

func TestTheChartsOptions(t *testing.T) {
	t.Parallel()
	m := render(t, everyOption, "--is-upgrade")
	for key := range m {
		if strings.HasPrefix(key, "Secret/") {
			t.Errorf("%s is rendered, though both Secrets exist", key)
		}
	}
	set := m.named(t, "StatefulSet", fullName)
	set.want(`
spec.replicas: 5
spec.updateStrategy.type: OnDelete
spec.volumeClaimTemplates.0.spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 1Ti}}}`)
	set.at("spec.template.spec").want(`
imagePullSecrets: [{name: pull}]
priorityClassName: high
nodeSelector: {pool: brokers}
tolerations.0.key: brokers
securityContext.runAsUser: null
securityContext.runAsNonRoot: true
affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchExpressions.0.key: ssd
affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution: null
affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.1.podAffinityTerm.topologyKey: kubernetes.io/hostname
containers.0.image: team/flotilla:7
containers.0.env.1.value: $(FLOTILLA_NAME).mq-flotilla-peers.shop.svc.east.internal
containers.0.env.5.name: GOGC
containers.0.volumeMounts.4.mountPath: /app
volumes.1.secret.secretName: my-keys
volumes.2.secret.secretName: my-tls
volumes.3.name: app`)
	if pod := set.pairs("spec.template.metadata.labels"); pod["team"] != "shop" || !set.selects("spec.selector.matchLabels", pod) {
		t.Errorf("the pods have the labels %v", pod)
	}
	object{t, decode[any](t, m.named(t, "ConfigMap", fullName).files()["flotilla.yaml"])}.want(
		`{expect: 5, production: true, encryption_key_file: null, max_file_store: 50000000000, credentials.0.name: metrics, credentials.1.name: app}`)
	// With no clients listed there is no rule for them: an empty one would admit everyone.
	m.named(t, "NetworkPolicy", fullName).want(`
spec.ingress.1: {from: [{namespaceSelector: {matchLabels: {team: monitoring}}}], ports: [{port: 9090}]}
spec.ingress.2: null`)
	m.named(t, "ServiceMonitor", fullName).want(`
metadata.labels.release: prometheus
spec.endpoints.0.authorization.credentials.name: my-keys
spec.endpoints.0.tlsConfig.ca.secret.name: my-tls`)

	if m.named(t, "ConfigMap", fullName+"-dashboard").files()["flotilla.json"] != strings.TrimSpace(load(t, dashboardFile)) {
		t.Error("the chart changes the dashboard")
	}
	shipped, source := decode[ruleFile](t, m.named(t, "PrometheusRule", fullName).text("spec")).rules(), readAlerts(t)
	if len(shipped) != len(source) {
		t.Fatalf("the chart ships %d alerts of %d", len(shipped), len(source))
	}
	for _, rule := range shipped {
		if strings.Count(rule.Expr, `{job="mq-flotilla", namespace="shop"`) != strings.Count(rule.Expr, "{") {
			t.Errorf("%s looks beyond its release: %s", rule.Alert, rule.Expr)
		}
	}
}

func TestTheChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	// The schema reports all its objections at once, and a template only its first.
	const againstTheSchema = `
replicas: 2
replicaCount: 3
antiAffinity: hard
resources: {limits: {memory: null}}
podSecurityContext: {runAsUser: 0}
settings: {tls_client_ca_file: /ca.pem}`
	for _, c := range []struct {
		args, values string
		want         []string
	}{
		{"mq", againstTheSchema, []string{"replicas", "replicaCount", "antiAffinity", "memory", "runAsUser", "tls_client_certs"}},
		{"mq", "settings: {insecure: true}", []string{"settings.insecure cannot be set"}},
		{"mq", "settings: {otlp_headers: a=b}", []string{"would put a secret in a ConfigMap"}},
		{"mq --is-upgrade", "", []string{"cannot find the Secret mq-flotilla-keys"}},
		{"1mq", "", []string{"start it with a letter"}},
	} {
		said, err := helm(t, c.values, strings.Fields("template "+c.args)...).CombinedOutput()
		for _, want := range c.want {
			if err == nil || !strings.Contains(string(said), want) {
				t.Errorf("helm template %s with %q gave %v, and no %q in:\n%.800s", c.args, c.values, err, want, said)
			}
		}
	}
}
