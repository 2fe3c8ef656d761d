{{- if not .Values.tls.existingSecret }}
{{- $name := include "flotilla.tlsSecret" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
{{- $service := include "flotilla.name" . }}
{{- $inNamespace := printf "%s.%s" $service .Release.Namespace }}
{{- $hosts := list $service $inNamespace (printf "%s.svc" $inNamespace) (include "flotilla.host" .) }}
{{- $hosts = concat $hosts (list (include "flotilla.peersHost" .) (printf "*.%s" (include "flotilla.peersHost" .)) "localhost") }}
{{- /* The authority's key is not kept, so it can sign nothing else. */}}
{{- $authority := genCAWithKey (printf "%s authority" $service) 3650 (genPrivateKey "ecdsa") }}
{{- $issued := genSignedCertWithKey $service (list "127.0.0.1") $hosts 3650 $authority (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "flotilla.labels" . | nindent 4 }}
  annotations:
    # Clients trust its authority.
    helm.sh/resource-policy: keep
type: kubernetes.io/tls
immutable: true
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
