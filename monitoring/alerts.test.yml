# promtool test rules monitoring/alerts.test.yml
#
# Each story asks which alerts fire, so that one which fires without cause fails it too.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a change of leader is no alert, and a zone without one is
    interval: 1m
    input_series:
      - { series: 'up{job="noderepo", instance="a"}', values: 1x4 0x20 }
      - { series: 'up{job="noderepo", instance="b"}', values: 1x7 0x17 }
      - { series: 'up{job="other", instance="c"}', values: 0x25 }
      - { series: 'noderepo_leader{job="noderepo", instance="a"}', values: 1x4 stale }
      - { series: 'noderepo_leader{job="noderepo", instance="b"}', values: 0x4 1x2 stale }
    promql_expr_test:
      - { eval_time: 7m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: [] }
      - eval_time: 14m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="NoderepoHasNoLeader"}', value: 1 }
          - { labels: '{alertname="NoderepoServerIsDown"}', value: 2 }

  - name: a certificate is announced two weeks ahead and urgently at the end, until it is renewed
    interval: 1m
    input_series:
      # It has 14 days and 10 minutes left, then one day, then it cannot be scraped, and then it has 90 days.
      - series: 'noderepo_certificate_expiry_timestamp_seconds{job="noderepo", instance="a", purpose="server"}'
        values: 1210200x19 86400x9 stale _x19 7776000x10
    promql_expr_test:
      - { eval_time: 5m, expr: *firing, exp_samples: [] }
      - { eval_time: 15m, expr: *firing, exp_samples: [{ labels: '{alertname="NoderepoCertificateExpiresSoon"}', value: 1 }] }
      - { eval_time: 45m, expr: *firing, exp_samples: [{ labels: '{alertname="NoderepoCertificateExpires"}', value: 1 }] }
      - { eval_time: 55m, expr: *firing, exp_samples: [] }

  - name: a store that fails once is no alert, and one that goes on failing and is slow is
    interval: 1m
    input_series:
      - { series: 'noderepo_store_failures_total{job="noderepo"}', values: 0 1x19 1+1x40 }
      - { series: 'noderepo_commit_duration_seconds_bucket{job="noderepo", le="1"}', values: 0+10x20 200x40 }
      - { series: 'noderepo_commit_duration_seconds_bucket{job="noderepo", le="5"}', values: 0+10x60 }
      - { series: 'noderepo_commit_duration_seconds_bucket{job="noderepo", le="+Inf"}', values: 0+10x60 }
    promql_expr_test:
      - { eval_time: 20m, expr: *firing, exp_samples: [] }
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="NoderepoStoreFails"}', value: 1 }
          - { labels: '{alertname="NoderepoCommitsAreSlow"}', value: 1 }

  - name: only the kind of call that mostly fails is an alert
    interval: 1m
    input_series:
      - { series: 'noderepo_provider_call_duration_seconds_count{job="noderepo", call="list", outcome="ok"}', values: 0+9x30 }
      - { series: 'noderepo_provider_call_duration_seconds_count{job="noderepo", call="list", outcome="throttled"}', values: 0+1x30 }
      - { series: 'noderepo_provider_call_duration_seconds_count{job="noderepo", call="order", outcome="sold_out"}', values: 0+2x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: NoderepoProviderFails
        exp_alerts:
          - exp_labels: { job: noderepo, call: order, severity: warning }
            exp_annotations:
              summary: Most order calls to the provider fail
              description: Run `noderepo status` for its last answer.

  - name: a zone in trouble keeps its alerts through a change of leader
    interval: 1m
    input_series:
      - { series: 'noderepo_zone_working{job="noderepo", instance="a"}', values: 0x58 stale }
      - { series: 'noderepo_zone_working{job="noderepo", instance="b"}', values: _x59 0x10 }
      - { series: 'noderepo_spare_host_capacity{job="noderepo", instance="a"}', values: 0x58 stale }
      - { series: 'noderepo_spare_host_capacity{job="noderepo", instance="b"}', values: _x59 0x10 }
      - { series: 'noderepo_node_fail_throttling{job="noderepo"}', values: 1x70 }
      - { series: 'noderepo_throttled_host_provisioning{job="noderepo"}', values: 1x70 }
      - { series: 'noderepo_halted_upgrades{job="noderepo"}', values: 1x70 }
      - { series: 'noderepo_maintenance_success_factor_deviation{job="noderepo", maintainer="NodeFailer"}', values: -0.5x70 }
      - { series: 'noderepo_maintenance_success_factor_deviation{job="noderepo", maintainer="Rebalancer"}', values: -1x30 0x40 }
    promql_expr_test:
      - { eval_time: 1m, expr: *firing, exp_samples: [] }
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="NoderepoZoneIsNotWorking"}', value: 1 }
          - { labels: '{alertname="NoderepoHasNoSpareHost"}', value: 1 }
          - { labels: '{alertname="NoderepoFailingIsThrottled"}', value: 1 }
          - { labels: '{alertname="NoderepoBuyingIsThrottled"}', value: 1 }
          - { labels: '{alertname="NoderepoUpgradeHasHalted"}', value: 1 }
          - { labels: '{alertname="NoderepoJobFails"}', value: 1 }

  - name: what waits in a paused zone is not stuck, but a pause must not be forgotten
    interval: 1m
    input_series:
      - { series: 'noderepo_stuck_longest_seconds{job="noderepo", maintainer="RetiredExpirer"}', values: 0+60x1500 }
      - { series: 'noderepo_zone_paused{job="noderepo"}', values: 1x1450 0x50 }
    promql_expr_test:
      - { eval_time: 12h, expr: *firing, exp_samples: [] }
      - { eval_time: 24h5m, expr: *firing, exp_samples: [{ labels: '{alertname="NoderepoIsLeftPaused"}', value: 1 }] }
      - { eval_time: 24h30m, expr: *firing, exp_samples: [{ labels: '{alertname="NoderepoIsStuck"}', value: 1 }] }

  - name: a node that is replaced in time is no alert, and a cluster that stays short or full is
    interval: 1m
    input_series:
      - { series: 'noderepo_nodes_wanted{job="noderepo", application_id="a.b.c", clusterid="web"}', values: 4x70 }
      - { series: 'noderepo_nodes_serving{job="noderepo", application_id="a.b.c", clusterid="web"}', values: 3x15 4x55 }
      - { series: 'noderepo_nodes_wanted{job="noderepo", application_id="a.b.c", clusterid="db"}', values: 5x70 }
      - { series: 'noderepo_nodes_serving{job="noderepo", application_id="a.b.c", clusterid="db"}', values: 3x70 }
      - { series: 'noderepo_cluster_insufficient{job="noderepo", application_id="a.b.c", clusterid="db"}', values: 1x70 }
      - { series: 'noderepo_cluster_scaling_waits{job="noderepo", application_id="a.b.c", clusterid="web"}', values: 1x70 }
      - { series: 'noderepo_cluster_load_peak_disk{job="noderepo", application_id="a.b.c", clusterid="db"}', values: 0.8x30 0.95x40 }
    promql_expr_test:
      - { eval_time: 30m, expr: *firing, exp_samples: [] }
      - eval_time: 65m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="NoderepoClusterIsShort"}', value: 1 }
          - { labels: '{alertname="NoderepoClusterCannotGrow"}', value: 1 }
          - { labels: '{alertname="NoderepoClusterIsNotScaled"}', value: 1 }
          - { labels: '{alertname="NoderepoClusterDiskIsFull"}', value: 1 }
    alert_rule_test:
      - eval_time: 65m
        alertname: NoderepoClusterIsShort
        exp_alerts:
          - exp_labels: { job: noderepo, application_id: a.b.c, clusterid: db, severity: warning }
            exp_annotations:
              summary: db of a.b.c is 2 short of its nodes
              description: Run `noderepo explain a.b.c`.

  - name: a failover is no alert, and a cluster that stays without its one primary is
    interval: 1m
    input_series:
      - { series: 'noderepo_cluster_primaries{job="noderepo", application_id="a.b.c", clusterid="db"}', values: 1 0 1x4 0x9 }
      - { series: 'noderepo_cluster_term{job="noderepo", application_id="a.b.c", clusterid="db"}', values: 2x15 }
      - { series: 'noderepo_cluster_confirmers_missing{job="noderepo", application_id="a.b.c", clusterid="db"}', values: 0x6 1x9 }
      - { series: 'noderepo_cluster_primaries{job="noderepo", application_id="a.b.c", clusterid="own"}', values: 1x6 2x9 }
      - { series: 'noderepo_cluster_primaries{job="noderepo", application_id="a.b.c", clusterid="ring"}', values: 0x15 }
      - { series: 'noderepo_endpoint_nodes{job="noderepo", application_id="a.b.c", endpoint="writes"}', values: 1 0 1x4 0x9 }
    promql_expr_test:
      - { eval_time: 1m, expr: *firing, exp_samples: [] }
      - { eval_time: 5m, expr: *firing, exp_samples: [] }
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="NoderepoClusterHasNoPrimary"}', value: 1 }
          - { labels: '{alertname="NoderepoClusterHasTwoPrimaries"}', value: 1 }
          - { labels: '{alertname="NoderepoPrimaryLacksConfirmers"}', value: 1 }
          - { labels: '{alertname="NoderepoEndpointHasNoNodes"}', value: 1 }
