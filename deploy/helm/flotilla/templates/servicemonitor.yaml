{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "flotilla.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "flotilla.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # Only one of the two Services, or each pod would be scraped twice.
  selector:
    matchLabels:
      {{- include "flotilla.selector" . | nindent 6 }}
      app.kubernetes.io/component: peers
  endpoints:
    - port: https
      path: /metrics
      scheme: https
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ include "flotilla.keysSecret" . | quote }}, key: metrics.token}
      tlsConfig:
        # Pods are scraped by address, which no certificate covers.
        serverName: {{ include "flotilla.host" . }}
        ca:
          secret: {name: {{ include "flotilla.tlsSecret" . | quote }}, key: ca.crt}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "flotilla.name" . }}}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}
