apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "flotilla.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "flotilla.labels" . | nindent 4 }}
data:
  {{- /* It takes every pod to found a cluster, so pods that are added or wiped can never found a second. */}}
  flotilla.yaml: |
    expect: {{ .Values.replicas }}
    {{- include "flotilla.settings" . | nindent 4 }}
