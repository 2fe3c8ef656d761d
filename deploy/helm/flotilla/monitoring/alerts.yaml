# Alert rules for Prometheus, for nodes that are scraped under the job "flotilla". The chart
# narrows each selector to its own release. A stream's series move with its leader, so the
# rules about streams drop the instance.
groups:
  - name: flotilla-availability
    rules:
      - alert: FlotillaClusterUnreachable
        expr: absent(flotilla_ready{job="flotilla"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No node reports its metrics.
          description: All are down, or the scraper lacks the role read over the cluster.

      - alert: FlotillaScrapeFailing
        expr: up{job="flotilla"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: Its other alerts cannot fire. Check the node, and the scraper's credential and authority.

      - alert: FlotillaNodeOffline
        expr: max by (namespace, job) (flotilla_nodes{job="flotilla", state="offline"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that are offline or cut off: {{ $value }}."
          description: Another failure may cost a quorum. "flotilla doctor" names them.

      - alert: FlotillaNodeNotReady
        expr: flotilla_ready{job="flotilla"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready."
          description: Its /readyz says why.

      - alert: FlotillaNoMetaLeader
        expr: max by (namespace, job) (flotilla_meta_has_leader{job="flotilla"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The meta group has no leader.
          description: Streams, consumers and credentials cannot be changed. Bring back a majority of the nodes.

      - alert: FlotillaStreamsLeaderless
        expr: flotilla_raft_leaderless{job="flotilla"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Replicas without a leader on {{ $labels.instance }}: {{ $value }}."
          description: Their streams have no quorum, or this node is cut off. "flotilla doctor" names them.

      - alert: FlotillaPublishesFailing
        expr: sum by (namespace, job, code) (rate(flotilla_publish_errors_total{job="flotilla", code=~"unavailable|outcome_unknown|no_room"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Publishes keep failing with {{ $labels.code }}.
          description: Run "flotilla doctor".

      - alert: FlotillaFrequentElections
        expr: sum by (namespace, job) (increase(flotilla_raft_elections_total{job="flotilla", group="meta"}[15m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The meta leader keeps changing.
          description: Look for a lossy network, a slow disk or a CPU limit.

  - name: flotilla-resources
    rules:
      - alert: FlotillaShortage
        expr: flotilla_shortage{job="flotilla"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is short of {{ $labels.resource }}."
          description: Its streams may refuse publishes. Give it more, or consume, purge or move them.

      - alert: FlotillaDiskFilling
        expr: predict_linear(flotilla_disk_free_bytes{job="flotilla"}[1h], 4 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.instance }} will be full within 4 hours.
          description: Enlarge it, or give the growing streams a limit.

      - alert: FlotillaDiskSlow
        expr: histogram_quantile(0.99, rate(flotilla_fsync_duration_seconds_bucket{job="flotilla"}[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the syncs on {{ $labels.instance }} take more than 250 ms.
          description: Publishes wait for them. A node gives up its leaderships when one takes 2 s.

      - alert: FlotillaCertificateExpiring
        expr: min without (listener) (flotilla_certificate_expiry_timestamp_seconds{job="flotilla"}) - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The certificate that {{ $labels.instance }} serves has under 14 days left.
          description: Renew it, and then reload or restart the node. It does not start with one that has expired.

  - name: flotilla-streams
    rules:
      - alert: FlotillaReplicasBehind
        expr: count by (namespace, job, replica) (flotilla_replica_current{job="flotilla"} == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Replicas on {{ $labels.replica }} that do not keep up: {{ $value }}."
          description: Restart no other node until they do.

      - alert: FlotillaReplicasDamaged
        expr: flotilla_replicas_damaged{job="flotilla"} > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Replicas on {{ $labels.instance }} that have not healed: {{ $value }}."
          description: '"flotilla doctor" has the remedy.'

      - alert: FlotillaFilesRepaired
        expr: sum without (kind) (increase(flotilla_repairs_total{job="flotilla"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has repaired damaged files."
          description: Check its disk.

      - alert: FlotillaConsumerFallingBehind
        expr: |
          max by (namespace, job, tenant, stream, consumer) (flotilla_consumer_lag_messages{job="flotilla"}) > 1000
          and
          max by (namespace, job, tenant, stream, consumer) (flotilla_consumer_lag_messages{job="flotilla"})
            > max by (namespace, job, tenant, stream, consumer) (flotilla_consumer_lag_messages{job="flotilla"} offset 10m)
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The lag of {{ $labels.consumer }} on {{ $labels.stream }} keeps growing.
          description: Its clients are gone, or too slow.

      - alert: FlotillaDeadLettersStuck
        expr: max by (namespace, job, tenant, stream) (flotilla_dead_letters_waiting{job="flotilla"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Dead letters of {{ $labels.stream }} cannot reach their target.
          description: It is full or missing. They are kept until it takes them.
