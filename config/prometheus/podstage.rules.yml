# Alerts for podstage's metrics. Name this file under rule_files in prometheus.yml.
groups:
  - name: podstage
    rules:
      - alert: PodstageComponentUnhealthy
        expr: podstage_component_healthy == 0 and podstage_component_unknown == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.component }} is not healthy on {{ $labels.instance }}."
          description: Run `podstage doctor` on that node.
      - alert: PodstageComponentUnknown
        expr: podstage_component_unknown == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} cannot be checked on {{ $labels.instance }}."
          description: Run `podstage doctor` on that node.
      - alert: PodstageComponentRestarting
        expr: changes(podstage_component_restarts[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} keeps restarting on {{ $labels.instance }}."
          description: "`journalctl -t podstage -p warning` on that node shows its last lines."
      - alert: PodstageHealthCheckOld
        expr: time() - podstage_health_check_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The metrics of {{ $labels.instance }} are old.
          description: Look for a hung mount or a wrong clock on that node.
      - alert: PodstageCertificateExpiring
        expr: min without (file) (podstage_certificate_expiry_timestamp_seconds) - time() < 60 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate of {{ $labels.instance }} expires in less than 60 days.
          description: "`podstage doctor` on that node names it, and says how to renew it."
      - alert: PodstageChangeFailed
        expr: podstage_change_rejected + podstage_change_rolled_back > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change on {{ $labels.instance }} was rejected or rolled back.
          description: "`podstage status` on that node says why."
      - alert: PodstageChangePending
        expr: podstage_change_pending == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: A change on {{ $labels.instance }} has waited a day for a reload.
          description: The next restart applies it. `podstage plan` on that node shows it.
      - alert: PodstageImagesMissing
        expr: podstage_images_missing > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lacks {{ $value }} images."
          description: "`podstage images list` on that node names them."
      - alert: PodstageJoinFailing
        expr: podstage_join_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot join, or cannot renew its certificates."
          description: "`podstage status` on that node says why."
      - alert: PodstageServerUnreachable
        expr: podstage_server_ready * podstage_server_tunnel_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the server {{ $labels.server }}."
          description: Run `podstage doctor` on both nodes.
      - alert: PodstageSnapshotMissing
        expr: podstage_etcd_snapshot_failed + podstage_etcd_snapshot_overdue > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not saved or uploaded its last snapshot of etcd."
          description: "`podstage status` on that node says why."
      - alert: PodstageEtcdNearQuota
        expr: podstage_etcd_database_bytes / podstage_etcd_quota_bytes > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "etcd on {{ $labels.instance }} is near its quota, at which it accepts no more writes."
          description: Delete objects that are not needed, or raise quota-backend-bytes in etcd-arg.
      - alert: PodstageChangeWaiting
        expr: podstage_change_waiting == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A change on {{ $labels.instance }} waits for the other servers."
          description: "`podstage status` on that node says for which."
      - alert: PodstageChartNotApplied
        expr: podstage_chart_job{state=~"pending|failing|failed"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Job of the chart {{ $labels.chart }} is {{ $labels.state }}."
          description: "`podstage charts list` on a server says why."
      - alert: PodstageManifestNotApplied
        expr: podstage_manifest_problems > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A file in server/manifests on {{ $labels.instance }} is not applied."
          description: "`podstage status` on that node names it."
