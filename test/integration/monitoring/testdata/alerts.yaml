# Each case runs for 70 minutes, and exactly its alerts must then fire. A series has a value a minute, in promtool's
# notation, and also gets the labels of one plane. The same case must be quiet for a stopped plane and for another operator's.
- name: a healthy plane
  series:
    shardplane_plane_condition{condition="Available",status="True"}: 1x70
    shardplane_plane_condition{condition="Degraded",status="False"}: 1x70
    shardplane_plane_condition{condition="Outdated",status="True",reason="AwaitingWave"}: 1x70
    shardplane_plane_condition{condition="SurvivesNodeLoss",status="False",reason="SingleMember"}: 1x70
    shardplane_shard_available{shard="a"}: 1x70
    shardplane_shard_members{shard="a"}: 3x70
    shardplane_shard_healthy_members{shard="a"}: 3x65 2x5
    shardplane_shard_rollout_phase{shard="a",phase="Complete"}: 1x70
    shardplane_backup_overdue{}: 0+0x70
    shardplane_certificate_renewal_timestamp_seconds{}: 9000x70
    shardplane_authority_expiration_timestamp_seconds{authority="short-lived"}: 9000x70
    shardplane_move_phase{phase="Copying"}: 1x70
    shardplane_move_copied_keys{}: 0+10x70
    etcd_server_has_leader{shard="a",pod="0"}: 1x70
    etcd_server_has_leader{shard="a",pod="1"}: 0+0x70
    etcd_mvcc_db_total_size_in_bytes{shard="a"}: 79x70
    etcd_server_quota_backend_bytes{shard="a"}: 100x70
    etcd_disk_wal_fsync_duration_seconds_bucket{le="0.016"}: 0+100x70
    etcd_disk_wal_fsync_duration_seconds_bucket{le="+Inf"}: 0+100x70
    up{job="etcd-client",pod="0"}: 1x70
    up{job="etcd-client",pod="1"}: 0+0x70
- name: no apiserver
  series: {'shardplane_plane_condition{condition="Available",status="False",reason="APIServerUnavailable"}': 1x70}
  fires: [APIDown]
- name: members on one node
  series: {'shardplane_plane_condition{condition="SurvivesNodeLoss",status="False",reason="MembersShareNode"}': 1x70}
  fires: [MembersShareNode]
- name: a relay that workers cannot pull
  series: {'shardplane_plane_condition{condition="AddOnsFailing",status="True",reason="PodsCannotRun"}': 1x70}
  fires: [AddOnsFailing]
- name: members that know no leader
  series: {'etcd_server_has_leader{shard="a"}': 0+0x70}
  fires: [NoLeader]
- name: members that are gone
  series: {'shardplane_shard_available{shard="a"}': 0+0x70}
  fires: [NoLeader]
- name: a member short
  series:
    shardplane_shard_available{shard="a"}: 1x70
    shardplane_shard_members{shard="a"}: 3x70
    shardplane_shard_healthy_members{shard="a"}: 2x70
  fires: [QuorumAtRisk]
- name: a full shard
  series:
    etcd_mvcc_db_total_size_in_bytes{shard="a"}: 80x70
    etcd_server_quota_backend_bytes{shard="a"}: 100x70
    shardplane_shard_healing{shard="a",reason="QuotaExceeded"}: 1x70
  fires: [QuotaAlmostFull, QuotaExceeded]
- name: a slow log
  series:
    etcd_disk_wal_fsync_duration_seconds_bucket{le="0.256"}: 0+90x70
    etcd_disk_wal_fsync_duration_seconds_bucket{le="0.512"}: 0+100x70
    etcd_disk_wal_fsync_duration_seconds_bucket{le="+Inf"}: 0+100x70
  fires: [SlowDisk]
- name: a slow database
  series:
    etcd_disk_backend_commit_duration_seconds_bucket{le="0.512"}: 0+100x70
    etcd_disk_backend_commit_duration_seconds_bucket{le="+Inf"}: 0+100x70
  fires: [SlowDisk]
- name: no backup
  series: {'shardplane_backup_overdue{}': 1x70}
  fires: [BackupOverdue]
- name: changes are not stored
  series: {'shardplane_backup_lagging{}': 1x70}
  fires: [BackupLagging]
- name: certificates near their end
  series:
    shardplane_certificate_renewal_timestamp_seconds{}: 60x70
    shardplane_authority_expiration_timestamp_seconds{authority="root-ca"}: 90000x70
    shardplane_plane_condition{condition="Degraded",status="True",reason="AuthorityExpiring"}: 1x70
  fires: [CertificateExpiring, AuthorityExpiring, Degraded]
- name: a copy that stands still
  series:
    shardplane_move_phase{phase="Copying"}: 1x70
    shardplane_move_copied_keys{}: 0+10x20 200x50
  fires: [MoveStuck]
- name: a change that does not end
  series:
    shardplane_shard_rollout_phase{shard="a",phase="Stalled"}: 1x70
    shardplane_plane_condition{condition="Progressing",status="True",reason="RollingOut"}: 1x70
  fires: [RolloutStalled, RolloutStuck]
- name: a wave that is halted
  series: {'shardplane_plane_condition{condition="Outdated",status="True",reason="RolloutHalted"}': 1x70}
  fires: [FleetRolloutHalted]
- name: a server that cannot be scraped
  series: {'up{job="hosted-kube-scheduler"}': 0+0x70}
  fires: [ScrapeFailing]
- name: a router that is cut off
  series:
    shardplane_router_shard_up{shard="a",pod="one"}: 0+0x70
    shardplane_router_shard_up{shard="a",pod="two"}: 1x70
    shardplane_shard_available{shard="a"}: 1x70
  fires: [RouterCutOff]
- name: a router whose shard is down
  series:
    shardplane_router_shard_up{shard="a"}: 0+0x70
    shardplane_shard_available{shard="a"}: 0+0x70
  fires: [NoLeader]
