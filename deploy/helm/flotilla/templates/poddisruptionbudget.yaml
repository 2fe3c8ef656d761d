apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "flotilla.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "flotilla.labels" . | nindent 4 }}
spec:
  # However many pods there are, any two may be the majority of a stream with three replicas.
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "flotilla.selector" . | nindent 6 }}
