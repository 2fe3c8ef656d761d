# promtool test rules alerts_test.yaml
#
# Each case asks which alerts fire, of all that there are.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a restart, a step-down and a burst raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="flotilla", instance="a"}', values: 1x10 0 0 1x50}
      - {series: 'up{job="other", instance="z"}', values: 0x60}
      - {series: 'flotilla_ready{job="flotilla", instance="a"}', values: 1x10 stale _ 0 1x50}
      - {series: 'flotilla_ready{job="flotilla", instance="b"}', values: 1x60}
      - {series: 'flotilla_nodes{job="flotilla", instance="b", state="online"}', values: 3x10 2 2 3x50}
      - {series: 'flotilla_nodes{job="flotilla", instance="b", state="offline"}', values: 0x10 1 1 0x50}
      - {series: 'flotilla_meta_has_leader{job="flotilla", instance="a"}', values: 1x10 0 0 0 1x50}
      - {series: 'flotilla_meta_has_leader{job="flotilla", instance="b"}', values: 1x60}
      - {series: 'flotilla_raft_leaderless{job="flotilla", instance="b"}', values: 0x10 4 0x50}
      - {series: 'flotilla_raft_elections_total{job="flotilla", instance="b", group="meta"}', values: 0x10 1x50}
      - {series: 'flotilla_raft_elections_total{job="flotilla", instance="b", group="stream"}', values: 0+9x60}
      - {series: 'flotilla_publish_errors_total{job="flotilla", instance="b", code="unavailable"}', values: 0x10 50x50}
      - {series: 'flotilla_publish_errors_total{job="flotilla", instance="b", code="invalid"}', values: 0+9x60}
      - {series: 'flotilla_shortage{job="flotilla", instance="b", resource="disk"}', values: 0x60}
      - {series: 'flotilla_disk_free_bytes{job="flotilla", instance="b"}', values: 9000-10x60}
      - {series: 'flotilla_fsync_duration_seconds_bucket{job="flotilla", instance="b", le="0.1"}', values: 0+1000x60}
      - {series: 'flotilla_fsync_duration_seconds_bucket{job="flotilla", instance="b", le="1"}', values: 0+1001x60}
      - {series: 'flotilla_fsync_duration_seconds_bucket{job="flotilla", instance="b", le="+Inf"}', values: 0+1001x60}
      - {series: 'flotilla_certificate_expiry_timestamp_seconds{job="flotilla", instance="b", listener="nats"}', values: 1300000x60}
      - {series: 'flotilla_replica_current{job="flotilla", instance="b", stream="S", replica="a"}', values: 1x10 0x3 1x50}
      - {series: 'flotilla_replicas_damaged{job="flotilla", instance="b"}', values: 0x60}
      - {series: 'flotilla_repairs_total{job="flotilla", instance="b", kind="store"}', values: 2x60}
      - {series: 'flotilla_consumer_lag_messages{job="flotilla", instance="b", stream="S", consumer="draining"}', values: 0x10 90000-1000x50}
      - {series: 'flotilla_consumer_lag_messages{job="flotilla", instance="b", stream="S", consumer="small"}', values: 0+10x60}
      - {series: 'flotilla_dead_letters_waiting{job="flotilla", instance="b", stream="S"}', values: 0x10 3 0x50}
    promql_expr_test:
      - {eval_time: 60m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', exp_samples: []}

  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="flotilla", instance="a"}', values: 0x10}
    promql_expr_test:
      - eval_time: 6m
        expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="FlotillaClusterUnreachable"}', value: 1}
          - {labels: '{alertname="FlotillaScrapeFailing"}', value: 1}

  - name: two nodes of three are lost
    interval: 1m
    input_series:
      - {series: 'flotilla_ready{job="flotilla", instance="a"}', values: 0x20}
      - {series: 'flotilla_nodes{job="flotilla", instance="a", state="offline"}', values: 2x20}
      - {series: 'flotilla_meta_has_leader{job="flotilla", instance="a"}', values: 0x20}
      - {series: 'flotilla_meta_has_leader{job="flotilla", namespace="another", instance="x"}', values: 1x20}
      - {series: 'flotilla_raft_leaderless{job="flotilla", instance="a"}', values: 7x20}
      - {series: 'flotilla_publish_errors_total{job="flotilla", instance="a", code="unavailable"}', values: 0+60x20}
    promql_expr_test:
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="FlotillaNodeOffline"}', value: 1}
          - {labels: '{alertname="FlotillaNodeNotReady"}', value: 1}
          - {labels: '{alertname="FlotillaNoMetaLeader"}', value: 1}
          - {labels: '{alertname="FlotillaStreamsLeaderless"}', value: 1}
          - {labels: '{alertname="FlotillaPublishesFailing"}', value: 1}
    alert_rule_test:
      - eval_time: 2m
        alertname: FlotillaStreamsLeaderless
        exp_alerts:
          - exp_labels: {severity: critical, job: flotilla, instance: a}
            exp_annotations:
              summary: "Replicas without a leader on a: 7."
              description: Their streams have no quorum, or this node is cut off. "flotilla doctor" names them.

  - name: a disk is failing
    interval: 1m
    input_series:
      - {series: 'flotilla_ready{job="flotilla", instance="a"}', values: 1x40}
      - {series: 'flotilla_fsync_duration_seconds_bucket{job="flotilla", instance="a", le="0.1"}', values: 0+90x40}
      - {series: 'flotilla_fsync_duration_seconds_bucket{job="flotilla", instance="a", le="1"}', values: 0+100x40}
      - {series: 'flotilla_fsync_duration_seconds_bucket{job="flotilla", instance="a", le="+Inf"}', values: 0+100x40}
      - {series: 'flotilla_raft_elections_total{job="flotilla", instance="a", group="meta"}', values: 0+1x40}
      - {series: 'flotilla_replicas_damaged{job="flotilla", instance="a"}', values: 1x40}
      - {series: 'flotilla_repairs_total{job="flotilla", instance="a", kind="store"}', values: 0x10 1x30}
      - {series: 'flotilla_replica_current{job="flotilla", instance="b", stream="S", replica="a"}', values: 0x40}
      - {series: 'flotilla_replica_current{job="flotilla", instance="c", stream="T", replica="a"}', values: 0x40}
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="FlotillaDiskSlow"}', value: 1}
          - {labels: '{alertname="FlotillaFrequentElections"}', value: 1}
          - {labels: '{alertname="FlotillaReplicasDamaged"}', value: 1}
          - {labels: '{alertname="FlotillaFilesRepaired"}', value: 1}
          - {labels: '{alertname="FlotillaReplicasBehind"}', value: 1}

  - name: things run out
    interval: 1m
    input_series:
      - {series: 'flotilla_ready{job="flotilla", instance="a"}', values: 1x40}
      - {series: 'flotilla_shortage{job="flotilla", instance="a", resource="file_quota"}', values: 1x40}
      - {series: 'flotilla_disk_free_bytes{job="flotilla", instance="a"}', values: 9000-50x40}
      - {series: 'flotilla_certificate_expiry_timestamp_seconds{job="flotilla", instance="a", listener="nats"}', values: 86400x40}
      - {series: 'flotilla_certificate_expiry_timestamp_seconds{job="flotilla", instance="a", listener="sqs"}', values: 86400x40}
    promql_expr_test:
      - eval_time: 35m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="FlotillaShortage"}', value: 1}
          - {labels: '{alertname="FlotillaDiskFilling"}', value: 1}
          - {labels: '{alertname="FlotillaCertificateExpiring"}', value: 1}

  - name: a stream's trouble outlasts a change of its leader
    interval: 1m
    input_series:
      - {series: 'flotilla_ready{job="flotilla", instance="a"}', values: 1x40}
      - {series: 'flotilla_consumer_lag_messages{job="flotilla", instance="a", stream="S", consumer="C"}', values: 2000+100x25 stale}
      - {series: 'flotilla_consumer_lag_messages{job="flotilla", instance="b", stream="S", consumer="C"}', values: _x26 4600+100x14}
      - {series: 'flotilla_dead_letters_waiting{job="flotilla", instance="a", stream="S"}', values: 3x25 stale}
      - {series: 'flotilla_dead_letters_waiting{job="flotilla", instance="b", stream="S"}', values: _x26 3x14}
    promql_expr_test:
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="FlotillaConsumerFallingBehind"}', value: 1}
          - {labels: '{alertname="FlotillaDeadLettersStuck"}', value: 1}
