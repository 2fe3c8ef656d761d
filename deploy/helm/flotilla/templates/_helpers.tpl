{{/* A StatefulSet's name has room for 52 characters. */}}
{{- define "flotilla.name" -}}
{{- $name := ternary .Release.Name (printf "%s-flotilla" .Release.Name) (contains "flotilla" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]*$" $name) -}}
{{- fail "the release's name is also a Service's: start it with a letter, and use no dots" -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "flotilla.peers" -}}
{{ include "flotilla.name" . }}-peers
{{- end }}

{{- define "flotilla.host" -}}
{{ include "flotilla.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{/* It resolves to every pod, and each pod has a name under it. */}}
{{- define "flotilla.peersHost" -}}
{{ include "flotilla.peers" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "flotilla.keysSecret" -}}
{{ .Values.keys.existingSecret | default (printf "%s-keys" (include "flotilla.name" .)) }}
{{- end }}

{{- define "flotilla.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "flotilla.name" .)) }}
{{- end }}

{{- define "flotilla.selector" -}}
app.kubernetes.io/name: flotilla
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "flotilla.labels" -}}
{{ include "flotilla.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The ports for clients, by name. */}}
{{- define "flotilla.ports" -}}
nats: 4222
queue: 5672
https: 9090
sqs: 9324
{{- end }}

{{/* flotilla.yaml but for expect. A change of it restarts the pods. */}}
{{- define "flotilla.settings" -}}
{{- $ports := include "flotilla.ports" . | fromYaml -}}
{{- $own := "^(name|advertise|data_dir|join|expect|insecure|production|require_auth|metrics_path|nats_allow_non_tls|(nats|queue|http|admin|sqs|cluster)_addr|(cluster_key|encryption_key|admin_token)(_file)?|tls_(cert_file|key_file|listeners|pkcs12_.*))$" -}}
{{- range $key, $_ := .Values.settings -}}
{{- if regexMatch $own $key -}}
{{- fail (printf "settings.%s cannot be set: the chart decides the nodes' names, listeners, keys and TLS" $key) -}}
{{- else if eq $key "otlp_headers" -}}
{{- fail "settings.otlp_headers would put a secret in a ConfigMap: set FLOTILLA_OTLP_HEADERS from a Secret, in extraEnv" -}}
{{- end -}}
{{- end -}}
{{- $scraper := dict "name" "metrics" "role" "read" "cluster" true "token_file" "/etc/flotilla/keys/metrics.token" -}}
production: true
require_auth: true
data_dir: /var/lib/flotilla/data
nats_addr: ":{{ $ports.nats }}"
queue_addr: ":{{ $ports.queue }}"
http_addr: ":{{ $ports.https }}"
sqs_addr: ":{{ $ports.sqs }}"
cluster_addr: ":6222"
join: {{ include "flotilla.peersHost" . }}
cluster_key_file: /etc/flotilla/keys/cluster.key
admin_token_file: /etc/flotilla/keys/admin.token
{{- if .Values.keys.encryptAtRest }}
encryption_key_file: /etc/flotilla/keys/encryption.key
{{- end }}
tls_cert_file: /etc/flotilla/tls/tls.crt
tls_key_file: /etc/flotilla/tls/tls.key
credentials:
  {{- prepend (.Values.settings.credentials | default list) $scraper | toYaml | nindent 2 }}
{{- with omit .Values.settings "credentials" }}
{{ toYaml . }}
{{- end }}
{{- end }}
