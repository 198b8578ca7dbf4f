# Alert rules for Prometheus. Scrape all the servers of a zone as one job, whose name begins with "noderepo".
# The leader alone reports on the zone, so rules drop `instance`: an alert then lasts through a change of leader.
groups:
  - name: noderepo-servers
    rules:
      - alert: NoderepoHasNoLeader
        expr: max by (job) (noderepo_leader or 0 * up{job=~"noderepo.*"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No server leads {{ $labels.job }}
          description: Services run on, but nothing is deployed or replaced. Check the servers and their store.

      - alert: NoderepoServerIsDown
        expr: up{job=~"noderepo.*"} == 0 or noderepo_store_reachable == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot reach the store"
          description: Read its log.

      - alert: NoderepoCertificateExpiresSoon
        expr: noderepo_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.purpose }} certificate of {{ $labels.instance }} expires within two weeks
          description: Renew its files. The server takes them up without a restart.

      # Once the certificate has expired the scrapes fail too, so this goes by the last one that worked.
      - alert: NoderepoCertificateExpires
        expr: last_over_time(noderepo_certificate_expiry_timestamp_seconds[1d]) - time() < 2 * 86400
        labels: { severity: critical }
        annotations:
          summary: The {{ $labels.purpose }} certificate of {{ $labels.instance }} expires within two days, or has expired
          description: Renew its files now. Agents cannot reach a server with an expired certificate, and nodes with a lease then stop.

      - alert: NoderepoStoreFails
        expr: sum by (job) (increase(noderepo_store_failures_total[10m])) > 3
        labels: { severity: critical }
        annotations:
          summary: Writes to the store of {{ $labels.job }} fail
          description: Its disk may be full. The server's log has the cause.

      - alert: NoderepoCommitsAreSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(noderepo_commit_duration_seconds_bucket[10m]))) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Commits in {{ $labels.job }} take over a second
          description: If noderepo_store_append_duration_seconds is as high, the store's disk is slow.

      - alert: NoderepoJobFails
        expr: min by (job, maintainer) (noderepo_maintenance_success_factor_deviation) < 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.maintainer }} has had failures for an hour"
          description: Run `noderepo jobs` and `noderepo status`.

      - alert: NoderepoProviderFails
        expr: >
          sum by (job, call) (rate(noderepo_provider_call_duration_seconds_count{outcome!="ok"}[15m]))
          / sum by (job, call) (rate(noderepo_provider_call_duration_seconds_count[15m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Most {{ $labels.call }} calls to the provider fail
          description: Run `noderepo status` for its last answer.

  - name: noderepo-zone
    rules:
      - alert: NoderepoZoneIsNotWorking
        expr: min by (job) (noderepo_zone_working) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Over a fifth of the nodes of {{ $labels.job }} are down
          description: None is replaced meanwhile. Look for a shared cause, such as the network or power.

      - alert: NoderepoFailingIsThrottled
        expr: max by (job) (noderepo_node_fail_throttling) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Nodes of {{ $labels.job }} are down and not replaced, since too many have failed in a day
          description: "`noderepo status` lists them, and `noderepo fail` replaces one at once."

      - alert: NoderepoBuyingIsThrottled
        expr: max by (job) (noderepo_throttled_host_provisioning) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has bought so many hosts that it has stopped"
          description: Look in `noderepo events` for hosts that are bought and given back again and again.

      - alert: NoderepoHasNoSpareHost
        expr: min by (job) (noderepo_spare_host_capacity) < 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has a host whose nodes could go nowhere else"
          description: "`noderepo capacity` names it. Add hosts."

      - alert: NoderepoUpgradeHasHalted
        expr: max by (job) (noderepo_halted_upgrades) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An OS upgrade in {{ $labels.job }} has stopped itself
          description: "`noderepo upgrade` names the hosts that did not come back."

      - alert: NoderepoIsStuck
        expr: max by (job, maintainer) (noderepo_stuck_longest_seconds) > 6 * 3600 unless on (job) noderepo_zone_paused == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.maintainer }} has waited for over six hours"
          description: "`noderepo status` says for what."

      - alert: NoderepoIsLeftPaused
        expr: max by (job) (noderepo_zone_paused) == 1
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has been paused for a day"
          description: Nothing is retired, upgraded or autoscaled until `noderepo resume`.

  - name: noderepo-clusters
    rules:
      - alert: NoderepoClusterIsShort
        expr: max by (job, application_id, clusterid) (noderepo_nodes_wanted - noderepo_nodes_serving) > 0
        for: 45m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.clusterid }} of {{ $labels.application_id }} is {{ $value }} short of its nodes"
          description: Run `noderepo explain {{ $labels.application_id }}`.

      # A cluster whose `role` hook has never printed "primary" is not expected to have one.
      - alert: NoderepoClusterHasNoPrimary
        expr: >
          max by (job, application_id, clusterid) (noderepo_cluster_primaries) == 0
          and max by (job, application_id, clusterid) (noderepo_cluster_term or max_over_time(noderepo_cluster_primaries[7d])) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.clusterid }} of {{ $labels.application_id }} has no primary"
          description: "`noderepo explain {{ $labels.application_id }}` says what it waits for."

      - alert: NoderepoClusterHasTwoPrimaries
        expr: max by (job, application_id, clusterid) (noderepo_cluster_primaries) > 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} nodes of {{ $labels.clusterid }} of {{ $labels.application_id }} claim to be its primary"
          description: None of them gets the primary's traffic. Demote all but the one that has the latest writes.

      - alert: NoderepoPrimaryLacksConfirmers
        expr: max by (job, application_id, clusterid) (noderepo_cluster_confirmers_missing) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.clusterid }} of {{ $labels.application_id }} acknowledges no writes"
          description: Too few replicas are up to confirm them. Bring one back, or lower `primary.synchronous`.

      - alert: NoderepoEndpointHasNoNodes
        expr: max by (job, application_id, endpoint) (noderepo_endpoint_nodes) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The endpoint {{ $labels.endpoint }} of {{ $labels.application_id }} routes to no node
          description: Run `noderepo explain {{ $labels.application_id }}`.

      - alert: NoderepoClusterCannotGrow
        expr: max by (job, application_id, clusterid) (noderepo_cluster_insufficient) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.clusterid }} of {{ $labels.application_id }} needs more than it can have"
          description: "`noderepo explain {{ $labels.application_id }}` names the limit."

      - alert: NoderepoClusterIsNotScaled
        expr: max by (job, application_id, clusterid) (noderepo_cluster_scaling_waits) == 1 unless on (job) noderepo_zone_paused == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.clusterid }} of {{ $labels.application_id }} has not followed its load for an hour"
          description: "`noderepo explain {{ $labels.application_id }}` names the node that it waits for."

      - alert: NoderepoClusterDiskIsFull
        expr: max by (job, application_id, clusterid) (noderepo_cluster_load_peak_disk) > 0.9
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.clusterid }} of {{ $labels.application_id }} uses {{ $value | humanizePercentage }} of its disk"
          description: Give it more disk or more nodes.
