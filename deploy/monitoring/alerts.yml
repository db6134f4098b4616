groups:
  - name: tunefarm
    rules:
      - alert: TunefarmNoLeader
        expr: >-
          (sum(tunefarm_leader) or vector(0)) < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No coordinator leads the farm.

      - alert: TunefarmDatabaseAway
        expr: >-
          max(tunefarm_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No coordinator can reach PostgreSQL, so work is paused.

      - alert: TunefarmJobsWaiting
        expr: >-
          max(tunefarm_jobs_waiting) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job lacks workers; tunefarm jobs says which.

      - alert: TunefarmWrongResults
        expr: >-
          sum(increase(tunefarm_trials_total{outcome="wrong"}[10m])) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: Candidates computed wrong results. None can win, but a device or the compiler is at fault.

      - alert: TunefarmManyFailures
        expr: >-
          sum(rate(tunefarm_trials_total{outcome=~"crashed|timed_out|build_failed"}[5m]))
          / sum(rate(tunefarm_trials_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the trials crash, time out or fail to build.

      - alert: TunefarmLeasesLost
        expr: >-
          sum(increase(tunefarm_leases_lost_total[10m])) > 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers keep going silent while they hold work.

      - alert: TunefarmWorkerDrained
        expr: >-
          max(tunefarm_workers_drained) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A worker has become slow; tunefarm workers says which.

      - alert: TunefarmSlowCommits
        expr: >-
          sum(rate(tunefarm_commit_seconds_sum[5m])) / sum(rate(tunefarm_commit_seconds_count[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits take over half a second, and workers wait for them.

      - alert: TunefarmKeysDenied
        expr: >-
          sum(increase(tunefarm_refusals_total{cause="denied"}[10m])) > 10
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: Somebody keeps using a key that is revoked, unknown or of the wrong role.
