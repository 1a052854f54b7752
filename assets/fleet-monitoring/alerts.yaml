# Every series carries its operator's namespace, so operators that split a fleet each alert on their own planes.
# Alerts leave out the operator's pod and, but for one, a condition's reason, so that neither restarts their wait.
{{- define "unless-stopped" -}}
unless on (namespace, plane) shardplane_plane_stopped{operator={{ .Namespace }}} == 1
{{- end }}
{{- $runbook := "https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#%s" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: shardplane-alerts
  namespace: {{ .Namespace }}
spec:
  groups:
  - name: shardplane.alerts
    rules:
    - alert: ShardplaneAPIDown
      expr: |-
        max by (namespace, plane) (shardplane_plane_condition{operator={{ .Namespace }}, condition="Available", status="False", reason!="Starting"})
        {{ template "unless-stopped" . }}
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: A hosted API does not serve.
        description: {{ "The API of {{ $labels.namespace }}/{{ $labels.plane }} does not serve." }}
        runbook_url: {{ printf $runbook "apidown" }}
    # Members that are gone report nothing, so the operator's view counts too.
    - alert: ShardplaneNoLeader
      expr: |-
        (
          max by (namespace, plane, shard) (etcd_server_has_leader{operator={{ .Namespace }}}) == 0
          or max by (namespace, plane, shard) (shardplane_shard_available{operator={{ .Namespace }}}) == 0
        )
        {{ template "unless-stopped" . }}
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: A shard has no leader.
        description: {{ "Shard {{ $labels.shard }} of {{ $labels.namespace }}/{{ $labels.plane }} has no leader, so its kinds are not served." }}
        runbook_url: {{ printf $runbook "noleader" }}
    - alert: ShardplaneQuorumAtRisk
      expr: |-
        max by (namespace, plane, shard) (
          shardplane_shard_healthy_members{operator={{ .Namespace }}} < shardplane_shard_members{operator={{ .Namespace }}}
          and shardplane_shard_available{operator={{ .Namespace }}} == 1
        )
        {{ template "unless-stopped" . }}
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: A shard cannot lose another member.
        description: {{ "Shard {{ $labels.shard }} of {{ $labels.namespace }}/{{ $labels.plane }} serves, but cannot lose another member." }}
        runbook_url: {{ printf $runbook "quorumatrisk" }}
    - alert: ShardplaneMembersShareNode
      expr: |-
        max by (namespace, plane) (shardplane_plane_condition{operator={{ .Namespace }}, condition="SurvivesNodeLoss", reason="MembersShareNode"})
        {{ template "unless-stopped" . }}
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A shard would not outlive one node.
        description: {{ "A shard of {{ $labels.namespace }}/{{ $labels.plane }} has most of its members on one node." }}
        runbook_url: {{ printf $runbook "memberssharenode" }}
    - alert: ShardplaneAddOnsFailing
      expr: |-
        max by (namespace, plane) (shardplane_plane_condition{operator={{ .Namespace }}, condition="AddOnsFailing"})
        {{ template "unless-stopped" . }}
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: Workers cannot run an add-on.
        description: {{ "A worker of {{ $labels.namespace }}/{{ $labels.plane }} cannot run an add-on or the relay." }}
        runbook_url: {{ printf $runbook "addonsfailing" }}
    - alert: ShardplaneQuotaAlmostFull
      expr: |-
        max by (namespace, plane, shard) (
          etcd_mvcc_db_total_size_in_bytes{operator={{ .Namespace }}} / etcd_server_quota_backend_bytes{operator={{ .Namespace }}}
        ) >= 0.8
        {{ template "unless-stopped" . }}
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: A shard is close to its quota.
        description: {{ "Shard {{ $labels.shard }} of {{ $labels.namespace }}/{{ $labels.plane }} is at {{ $value | humanizePercentage }} of its quota." }}
        runbook_url: {{ printf $runbook "quotaalmostfull" }}
    - alert: ShardplaneQuotaExceeded
      expr: |-
        max by (namespace, plane, shard) (shardplane_shard_healing{operator={{ .Namespace }}, reason="QuotaExceeded"})
        {{ template "unless-stopped" . }}
      for: 2m
      labels: {severity: critical}
      annotations:
        summary: A shard refuses writes.
        description: {{ "Shard {{ $labels.shard }} of {{ $labels.namespace }}/{{ $labels.plane }} is full, and refuses writes." }}
        runbook_url: {{ printf $runbook "quotaexceeded" }}
    - alert: ShardplaneSlowDisk
      expr: |-
        (
          histogram_quantile(0.99, sum by (namespace, plane, shard, pod, le) (rate(etcd_disk_wal_fsync_duration_seconds_bucket{operator={{ .Namespace }}}[5m]))) > 0.25
          or histogram_quantile(0.99, sum by (namespace, plane, shard, pod, le) (rate(etcd_disk_backend_commit_duration_seconds_bucket{operator={{ .Namespace }}}[5m]))) > 0.25
        )
        {{ template "unless-stopped" . }}
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: A member's disk is slow.
        description: {{ "One in a hundred syncs of {{ $labels.pod }} in {{ $labels.namespace }}/{{ $labels.plane }} takes {{ $value | humanizeDuration }} or more." }}
        runbook_url: {{ printf $runbook "slowdisk" }}
    - alert: ShardplaneBackupOverdue
      expr: |-
        max by (namespace, plane) (shardplane_backup_overdue{operator={{ .Namespace }}}) == 1
        {{ template "unless-stopped" . }}
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A backup is overdue.
        description: {{ "No backup of {{ $labels.namespace }}/{{ $labels.plane }} has met its schedule." }}
        runbook_url: {{ printf $runbook "backupoverdue" }}
    - alert: ShardplaneBackupLagging
      expr: |-
        max by (namespace, plane) (shardplane_backup_lagging{operator={{ .Namespace }}}) == 1
        {{ template "unless-stopped" . }}
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: Continuous backup lags.
        description: {{ "The latest changes of {{ $labels.namespace }}/{{ $labels.plane }} cannot be restored." }}
        runbook_url: {{ printf $runbook "backuplagging" }}
    # A certificate may last an hour or ten years, so it is judged by when it was due.
    - alert: ShardplaneCertificateExpiring
      expr: |-
        max by (namespace, plane) (shardplane_certificate_renewal_timestamp_seconds{operator={{ .Namespace }}}) < time()
        {{ template "unless-stopped" . }}
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: A certificate has not been renewed.
        description: {{ "A certificate of {{ $labels.namespace }}/{{ $labels.plane }} is in the last third of its life, and has not been renewed." }}
        runbook_url: {{ printf $runbook "certificateexpiring" }}
    # A short-lived authority is always near its end, but degrades the plane only in its last fifth.
    - alert: ShardplaneAuthorityExpiring
      expr: |-
        min by (namespace, plane, authority) (shardplane_authority_expiration_timestamp_seconds{operator={{ .Namespace }}}) < time() + 7 * 86400
        and on (namespace, plane) shardplane_plane_condition{operator={{ .Namespace }}, condition="Degraded", status="True"}
        {{ template "unless-stopped" . }}
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: An authority ends within a week.
        description: {{ "Authority {{ $labels.authority }} of {{ $labels.namespace }}/{{ $labels.plane }} ends within a week, or has ended." }}
        runbook_url: {{ printf $runbook "authorityexpiring" }}
    - alert: ShardplaneMoveStuck
      expr: |-
        max by (namespace, plane) (shardplane_move_phase{operator={{ .Namespace }}, phase!~"Waiting|Succeeded|GivenUp"})
        unless on (namespace, plane) changes(shardplane_move_copied_keys{operator={{ .Namespace }}}[5m]) > 0
        {{ template "unless-stopped" . }}
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: A move does not go on.
        description: {{ "The move of {{ $labels.namespace }}/{{ $labels.plane }} is blocked, or has neither copied a key nor ended for half an hour." }}
        runbook_url: {{ printf $runbook "movestuck" }}
    - alert: ShardplaneRolloutStalled
      expr: |-
        max by (namespace, plane, shard) (shardplane_shard_rollout_phase{operator={{ .Namespace }}, phase="Stalled"})
        {{ template "unless-stopped" . }}
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A change to a shard needs a person.
        description: {{ "Shard {{ $labels.shard }} of {{ $labels.namespace }}/{{ $labels.plane }} cannot be brought to its spec." }}
        runbook_url: {{ printf $runbook "rolloutstalled" }}
    - alert: ShardplaneRolloutStuck
      expr: |-
        max by (namespace, plane) (
          shardplane_plane_condition{operator={{ .Namespace }}, condition="Progressing", status="True", reason!~"Moving|Restoring|AwaitingConfirmation"}
        )
        {{ template "unless-stopped" . }}
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: A change to a plane does not end.
        description: {{ "{{ $labels.namespace }}/{{ $labels.plane }} has been on its way to its spec for an hour." }}
        runbook_url: {{ printf $runbook "rolloutstuck" }}
    - alert: ShardplaneFleetRolloutHalted
      expr: |-
        count by (operator) (
          shardplane_plane_condition{operator={{ .Namespace }}, condition="Outdated", reason=~"RolloutHalted|AwaitingHealth"}
          {{ template "unless-stopped" . }}
        )
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: The fleet does not get the operator's new pod templates.
        description: {{ "The rollout of the operator in {{ $labels.operator }} waits for a plane that is not well." }}
        runbook_url: {{ printf $runbook "fleetrollouthalted" }}
    - alert: ShardplaneDegraded
      expr: |-
        max by (namespace, plane, reason) (shardplane_plane_condition{operator={{ .Namespace }}, condition="Degraded", status="True"})
        {{ template "unless-stopped" . }}
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A part of a plane is failing.
        description: {{ "{{ $labels.namespace }}/{{ $labels.plane }} is degraded: {{ $labels.reason }}." }}
        runbook_url: {{ printf $runbook "{{ $labels.reason | toLower }}" }}
    - alert: ShardplaneRouterCutOff
      expr: |-
        min by (namespace, plane, shard) (shardplane_router_shard_up{operator={{ .Namespace }}}) == 0
        and on (namespace, plane, shard) shardplane_shard_available == 1
        {{ template "unless-stopped" . }}
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: An apiserver cannot reach a shard that serves.
        description: {{ "A router of {{ $labels.namespace }}/{{ $labels.plane }} is cut off from shard {{ $labels.shard }}, so some requests for its kinds fail." }}
        runbook_url: {{ printf $runbook "routercutoff" }}
    - alert: ShardplaneScrapeFailing
      expr: |-
        max by (namespace, plane, job) (up{operator={{ .Namespace }}, plane!=""}) == 0
        {{ template "unless-stopped" . }}
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A part of a plane is not watched.
        description: {{ "No pod of {{ $labels.job }} in {{ $labels.namespace }}/{{ $labels.plane }} can be scraped." }}
        runbook_url: {{ printf $runbook "scrapefailing" }}
    - alert: ShardplaneOperatorDown
      expr: |-
        absent(up{operator={{ .Namespace }}, job="shardplane-operator"} == 1)
        or max by (operator) (leader_election_master_status{operator={{ .Namespace }}}) == 0
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: The operator is away.
        description: {{ "No operator acts in {{ $labels.operator }}. Its planes run on, but are not healed, and most of their alerts are silent." }}
        runbook_url: {{ printf $runbook "operatordown" }}
