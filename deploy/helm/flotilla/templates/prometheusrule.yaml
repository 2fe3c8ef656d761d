{{- if .Values.prometheusRule.enabled }}
{{- $own := printf "job=%q, namespace=%q" (include "flotilla.name" .) .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "flotilla.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "flotilla.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | replace "job=\"flotilla\"" $own | fromYaml | toYaml | nindent 2 }}
{{- end }}
