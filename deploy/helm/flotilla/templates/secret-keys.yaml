{{- if not .Values.keys.existingSecret }}
{{- $name := include "flotilla.keysSecret" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if and .Release.IsUpgrade (not $data) }}
{{- fail (printf "cannot find the Secret %s, and new keys would not read the nodes' data: restore it, or set keys.existingSecret (for a dry run, use --dry-run=server)" $name) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "flotilla.labels" . | nindent 4 }}
  annotations:
    # The volumes outlive the release, and cannot be read without it.
    helm.sh/resource-policy: keep
# A tool that renders new keys is refused, and does not replace these.
immutable: true
data:
  {{- range $key := list "cluster.key" "encryption.key" "admin.token" "metrics.token" }}
  {{ $key }}: {{ get ($data | default dict) $key | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
