{{- $ports := include "flotilla.ports" . | fromYaml -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "flotilla.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "flotilla.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "flotilla.peers" . }}
  # A pod needs a majority to be ready, so they must start together.
  podManagementPolicy: Parallel
  updateStrategy:
    type: {{ .Values.updateStrategy }}
  selector:
    matchLabels:
      {{- include "flotilla.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "flotilla.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/settings" (include "flotilla.settings" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named flotilla-* would add FLOTILLA_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
        {{- with .Values.podSecurityContext }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        {{- with .Values.nodeAffinity }}
        nodeAffinity:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        podAntiAffinity:
          {{- $preferred := list "topology.kubernetes.io/zone" }}
          {{- if eq .Values.antiAffinity "required" }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "flotilla.selector" . | nindent 18 }}
          {{- else }}
          {{- $preferred = append $preferred "kubernetes.io/hostname" }}
          {{- end }}
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range $preferred }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels:
                    {{- include "flotilla.selector" $ | nindent 20 }}
            {{- end }}
      containers:
        - name: flotilla
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/flotilla/settings/flotilla.yaml]
          env:
            - name: FLOTILLA_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            # A pod's name stays when its address changes, and the certificate covers it.
            - name: FLOTILLA_ADVERTISE
              value: $(FLOTILLA_NAME).{{ include "flotilla.peersHost" . }}
            # These are for the CLI, under kubectl exec. It works while DNS does not.
            - name: FLOTILLA_SERVER
              value: https://localhost:{{ $ports.https }}
            - name: FLOTILLA_CA_FILE
              value: /etc/flotilla/tls/ca.crt
            - name: FLOTILLA_TOKEN_FILE
              value: /etc/flotilla/keys/admin.token
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- range $name, $port := $ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
            - {name: cluster, containerPort: 6222}
            - {name: gossip, containerPort: 6222, protocol: UDP}
          # A node answers only once it has replayed its log.
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # /readyz does not wait for streams to catch up. Several passes give them time, before
          # a rollout or a drain takes the next pod. Drains do not heed minReadySeconds.
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
            successThreshold: 4
            failureThreshold: 3
          {{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
          # The Service stops sending clients here before the node sends its own away.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/flotilla}
            - {name: settings, mountPath: /etc/flotilla/settings, readOnly: true}
            - {name: keys, mountPath: /etc/flotilla/keys, readOnly: true}
            - {name: tls, mountPath: /etc/flotilla/tls, readOnly: true}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: settings
          configMap:
            name: {{ include "flotilla.name" . }}
        # A Secret's files are root's. The node reads them through fsGroup.
        - name: keys
          secret:
            secretName: {{ include "flotilla.keysSecret" . | quote }}
            defaultMode: 0440
        - name: tls
          secret:
            secretName: {{ include "flotilla.tlsSecret" . | quote }}
            defaultMode: 0440
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size | quote }}
