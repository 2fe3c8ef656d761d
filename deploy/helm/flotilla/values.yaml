# Build the image from deploy/Dockerfile, and push it to where your nodes pull from.
image:
  repository: flotilla
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

# At least 3. Before lowering it, run `flotilla node rm` for each pod that will go.
replicas: 3

# The cluster's DNS suffix.
clusterDomain: cluster.local

# Without an existingSecret, the chart makes one at the install and keeps it. That needs Helm
# to reach the cluster: name both under `helm template`, and under tools that use it.
keys:
  # A Secret with cluster.key, admin.token, metrics.token and, to encrypt, encryption.key.
  existingSecret: ""
  # Encrypts what the nodes store. It cannot be turned off once they have stored anything.
  encryptAtRest: true
tls:
  # A Secret with tls.crt, tls.key and ca.crt. docs/deploy.md has the names that it must cover.
  existingSecret: ""

# More of flotilla.yaml, such as log_level, otlp_endpoint, credentials and tenants.
# It goes into a ConfigMap: give secrets by hash, or through extraEnv and extraVolumes.
settings: {}

# A node keeps within three quarters of the memory limit, and refuses publishes while its
# live heap is over half of the limit. A CPU limit would delay its heartbeats.
resources:
  requests:
    cpu: 500m
    memory: 2Gi
  limits:
    memory: 2Gi

# Each pod's volume. Neither can be changed by an upgrade.
storage:
  size: 20Gi
  className: "" # the cluster's default

service:
  type: ClusterIP
  annotations: {}

# "required" keeps the pods on different machines, and "preferred" lets them share one.
# Either prefers different zones.
antiAffinity: required
nodeAffinity: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# OnDelete leaves it to you to restart each pod after an upgrade.
updateStrategy: RollingUpdate

# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

podAnnotations: {}
podLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Lets only the release's own pods reach the cluster port. The lists hold NetworkPolicy peers.
networkPolicy:
  enabled: false
  clients: # reach every client port
    - podSelector: {} # this namespace
  scrapers: [] # reach the HTTP port

# The first two need the Prometheus operator. Their labels are for its selectors.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
