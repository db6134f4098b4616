# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy farm raises nothing
    input_series:
      - {series: 'tunefarm_leader', values: 1x30}
      - {series: 'tunefarm_database_up', values: 1x30}
      - {series: 'tunefarm_jobs_waiting', values: 1x5 0x25}
      - {series: 'tunefarm_trials_total{outcome="ok"}', values: 0+600x30}
      - {series: 'tunefarm_trials_total{outcome="crashed"}', values: 0+6x30}
      - {series: 'tunefarm_trials_total{outcome="wrong"}', values: 3x30}
      - {series: 'tunefarm_leases_lost_total', values: 0+1x30}
      - {series: 'tunefarm_workers_drained', values: 0x30}
      - {series: 'tunefarm_commit_seconds_sum', values: 0+1x30}
      - {series: 'tunefarm_commit_seconds_count', values: 0+100x30}
      - {series: 'tunefarm_refusals_total{cause="denied"}', values: 2x30}
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: each fault raises its alert
    input_series:
      - {series: 'tunefarm_leader', values: 0x30}
      - {series: 'tunefarm_database_up', values: 0x30}
      - {series: 'tunefarm_jobs_waiting', values: 1x30}
      - {series: 'tunefarm_trials_total{outcome="ok"}', values: 0+60x30}
      - {series: 'tunefarm_trials_total{outcome="crashed"}', values: 0+60x30}
      - {series: 'tunefarm_trials_total{outcome="wrong"}', values: 0+1x30}
      - {series: 'tunefarm_leases_lost_total', values: 0+5x30}
      - {series: 'tunefarm_workers_drained', values: 1x30}
      - {series: 'tunefarm_commit_seconds_sum', values: 0+60x30}
      - {series: 'tunefarm_commit_seconds_count', values: 0+60x30}
      - {series: 'tunefarm_refusals_total{cause="denied"}', values: 0+5x30}
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TunefarmNoLeader"}', value: 1}
          - {labels: '{alertname="TunefarmDatabaseAway"}', value: 1}
          - {labels: '{alertname="TunefarmJobsWaiting"}', value: 1}
          - {labels: '{alertname="TunefarmWrongResults"}', value: 1}
          - {labels: '{alertname="TunefarmManyFailures"}', value: 1}
          - {labels: '{alertname="TunefarmLeasesLost"}', value: 1}
          - {labels: '{alertname="TunefarmWorkerDrained"}', value: 1}
          - {labels: '{alertname="TunefarmSlowCommits"}', value: 1}
          - {labels: '{alertname="TunefarmKeysDenied"}', value: 1}

  - name: a coordinator that is gone counts as no leader
    input_series: []
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TunefarmNoLeader"}', value: 1}
