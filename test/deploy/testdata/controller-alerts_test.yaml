# Each case compares all that is firing, so an alert that fires by mistake fails it too.
rule_files: [../../../deploy/chart/files/controller-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a change of leader, work under way and blips fire nothing
    interval: 1m
    input_series:
      - {series: 'nodefit_controller_leader{pod="a"}', values: 1x10 stale}
      - {series: 'nodefit_controller_leader{pod="b"}', values: 0x14 1x50}
      - {series: 'nodefit_controller_silent_agents{pod="b"}', values: 0x20 3x10 0x30}
      - {series: 'nodefit_controller_waves{pod="b", state="running"}', values: 1x60}
      - {series: 'nodefit_controller_waves{pod="b", state="paused"}', values: 1x60}
      - {series: 'nodefit_controller_waves{pod="b", state="halted"}', values: 0x20 1x2 0x40}
      - {series: 'nodefit_controller_repair_stopped{pod="b", cause="alike"}', values: 0x60}
      - {series: 'nodefit_controller_repair_nodes{pod="b", state="repairing"}', values: 2x60}
      - {series: 'nodefit_controller_repair_nodes{pod="b", state="handed_over"}', values: 0x60}
      - {series: 'nodefit_controller_unsent_tickets{pod="b"}', values: 0x20 1x5 0x40}
      - {series: 'nodefit_controller_acceptance_nodes{pod="b", state="waiting"}', values: 90x30 0x30}
      - {series: 'nodefit_controller_acceptance_nodes{pod="b", state="testing"}', values: 10x60}
      - {series: 'nodefit_controller_acceptance_runs_total{pod="b", result="not_run"}', values: 0x20 1x40}
      - {series: 'nodefit_controller_acceptance_runs_total{pod="b", result="failed"}', values: 0x20 3x40}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: replicas run, but none leads
    interval: 1m
    input_series:
      - {series: 'nodefit_controller_leader{pod="a"}', values: 0x20}
    promql_expr_test:
      - expr: &firing sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples: &down [{labels: '{alertname="NodefitControllerDown"}', value: 1}]

  - name: no replica is left
    interval: 1m
    input_series:
      - {series: 'nodefit_controller_leader{pod="a"}', values: 1 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: *down}

  - name: what the leader counts fires once, whatever the other replica says
    interval: 1m
    input_series:
      - {series: 'nodefit_controller_leader{pod="a"}', values: 1x20}
      - {series: 'nodefit_controller_leader{pod="b"}', values: 0x20}
      - {series: 'nodefit_controller_silent_agents{pod="a"}', values: 2x20}
      - {series: 'nodefit_controller_silent_agents{pod="b"}', values: 0x20}
      - {series: 'nodefit_controller_waves{pod="a", state="halted"}', values: 1x20}
      - {series: 'nodefit_controller_repair_stopped{pod="a", cause="alike"}', values: 0x20}
      - {series: 'nodefit_controller_repair_stopped{pod="a", cause="failures"}', values: 1x20}
      - {series: 'nodefit_controller_repair_nodes{pod="a", state="handed_over"}', values: 3x20}
      - {series: 'nodefit_controller_unsent_tickets{pod="a"}', values: 1x20}
      - {series: 'nodefit_controller_unsent_tickets{pod="b"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="NodefitAgentsSilent"}', value: 1}
          - {labels: '{alertname="NodefitWaveHalted"}', value: 1}
          - {labels: '{alertname="NodefitRepairsStopped", cause="failures"}', value: 1}
          - {labels: '{alertname="NodefitNodesHandedOver"}', value: 1}
          - {labels: '{alertname="NodefitTicketsUnsent"}', value: 1}

  - name: tests that cannot be run fire, across a change of leader, and so do nodes that wait long
    interval: 1m
    input_series:
      - &leader {series: 'nodefit_controller_leader{pod="b"}', values: 1x60}
      - {series: 'nodefit_controller_acceptance_runs_total{pod="a", result="not_run"}', values: 0x5 1x5 stale}
      - {series: 'nodefit_controller_acceptance_runs_total{pod="b", result="not_run"}', values: 0x20 1x40}
      - {series: 'nodefit_controller_acceptance_runs_total{pod="b", result="passed"}', values: 0x20 5x40}
      - {series: 'nodefit_controller_acceptance_nodes{pod="b", state="waiting"}', values: 4x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 46m
        exp_samples:
          - {labels: '{alertname="NodefitTestsCannotRun"}', value: 1}
          - {labels: '{alertname="NodefitNodesWaitForTests"}', value: 1}

  - name: a few that cannot be run among many that pass fire nothing
    interval: 1m
    input_series:
      - *leader
      - {series: 'nodefit_controller_acceptance_runs_total{pod="b", result="not_run"}', values: 0x20 3x40}
      - {series: 'nodefit_controller_acceptance_runs_total{pod="b", result="passed"}', values: 0+5x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}
