apiVersion: v1
kind: Service
metadata:
  name: {{ include "flotilla.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "flotilla.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "flotilla.selector" . | nindent 4 }}
  ports:
    {{- range $name, $port := include "flotilla.ports" . | fromYaml }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "flotilla.peers" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "flotilla.labels" . | nindent 4 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  # No pod is ready until it has found the others.
  publishNotReadyAddresses: true
  selector:
    {{- include "flotilla.selector" . | nindent 4 }}
  ports:
    {{- range $name, $port := include "flotilla.ports" . | fromYaml }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
    - {name: cluster, port: 6222, targetPort: cluster}
    - {name: gossip, port: 6222, targetPort: gossip, protocol: UDP}
