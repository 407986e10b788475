# Each case compares all that is firing, so an alert that fires by mistake fails it too.
rule_files: [../../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy fleet with blips fires nothing
    interval: 1m
    input_series:
      - &agent {series: 'nodefit_build_info{node="a"}', values: 1x400}
      - {series: 'up{job="nodefit", node="a"}', values: 1 0x5 1x60}
      - {series: 'up{job="other", node="a"}', values: 0x60}
      - {series: 'up{job="nodefit-controller", app_kubernetes_io_name="nodefit-controller", node="b"}', values: 0x60}
      - {series: 'nodefit_probe_status{node="a", probe="gpu", status="fail"}', values: 1x3 0x60}
      - {series: 'nodefit_gate_state{node="a", gate="gpu", state="pending"}', values: 1x8 0x60}
      - {series: 'nodefit_join_tainted{node="a"}', values: 1 0x60}
      - {series: 'nodefit_config_valid{node="a"}', values: 1x60}
      - {series: 'nodefit_node_synced{node="a"}', values: 0x3 1x60}
      - {series: 'nodefit_node_entries_unwritten{node="a", cause="denied"}', values: 0x60}
      - {series: 'nodefit_node_entries_unwritten{node="a", cause="conflict"}', values: 1x60}
      - {series: 'kube_daemonset_status_number_unavailable{daemonset="nodefit"}', values: 3x20 0x40}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: a failure fires once, through a change of pod, and a flapping probe only as that
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_probe_status{node="a", pod="old", probe="gpu", status="fail"}', values: 1x2 stale}
      - {series: 'nodefit_probe_status{node="a", pod="new", probe="gpu", status="fail"}', values: _x3 1x10}
      - {series: 'nodefit_probe_flapping{node="a", probe="gpu"}', values: 0x10}
      - {series: 'nodefit_probe_status{node="a", probe="bond", status="fail"}', values: 1x10}
      - {series: 'nodefit_probe_flapping{node="a", probe="bond"}', values: 1x10}
    promql_expr_test:
      - expr: &firing sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="NodefitProbeFailing", node="a", probe="gpu"}', value: 1}
          - {labels: '{alertname="NodefitProbeFlapping", node="a", probe="bond"}', value: 1}

  - name: an alert carries the part and the action, and links to the runbook of its reason
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_probe_status{node="a", probe="memory", status="fail"}', values: 1x20}
      - series: >-
          nodefit_finding_info{node="a", probe="memory", reason="UncorrectedMemoryError", severity="fail", subject="mc0",
          action="replace", part_kind="dimm", part_location="A1", part_serial="S1", part_model="M"}
        values: 1x20
      - {series: 'nodefit_probe_findings{node="b", probe="nvme", reason="DriveWorn", severity="warn"}', values: 1x400}
      - {series: 'nodefit_finding_info{node="b", probe="nvme", reason="DriveWorn", severity="warn", subject="nvme0", action="replace", part_kind="drive"}', values: 1x400}
    alert_rule_test:
      - alertname: NodefitProbeFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, probe: memory, reason: UncorrectedMemoryError, subject: mc0,
              action: replace, part_kind: dimm, part_location: A1, part_serial: S1, part_model: M}
            exp_annotations:
              summary: "memory fails on a: UncorrectedMemoryError"
              part: dimm, A1, serial S1
              runbook_url: docs/runbooks.md#uncorrectedmemoryerror
              runbook: "'kubectl nodefit explain a' names the part, the remedy and how the fault clears."
      - alertname: NodefitWarningLasts
        eval_time: 6h1m
        exp_alerts:
          - exp_labels: {severity: info, node: b, probe: nvme, reason: DriveWorn, subject: nvme0, action: replace, part_kind: drive}
            exp_annotations:
              summary: nvme has warned of DriveWorn on b for 6 hours
              part: drive, slot not known
              runbook_url: docs/runbooks.md#driveworn
              runbook: The node is usable. Plan the repair that 'kubectl nodefit explain b' describes.

  - name: without a reason of nodefit's own, an alert links to its own runbook
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_probe_status{node="a", probe="disk", status="fail"}', values: 1x9}
      - {series: 'nodefit_finding_info{node="a", probe="sensor", reason="SensorDown", severity="fail"}', values: 1x9}
      - {series: 'nodefit_finding_info{node="a", probe="acceptance", reason="WrongResult", severity="fail"}', values: 1x9}
    alert_rule_test:
      - alertname: NodefitProbeFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, probe: disk}
            exp_annotations:
              summary: disk fails on a
              part: ""
              runbook_url: docs/runbooks.md#nodefitprobefailing
              runbook: &explain "'kubectl nodefit explain a' names the part, the remedy and how the fault clears."
          - exp_labels: {severity: warning, node: a, probe: sensor, reason: SensorDown}
            exp_annotations: {summary: "sensor fails on a: SensorDown", part: "", runbook_url: "docs/runbooks.md#nodefitprobefailing", runbook: *explain}
          - exp_labels: {severity: warning, node: a, probe: acceptance, reason: WrongResult}
            exp_annotations: {summary: "acceptance fails on a: WrongResult", part: "", runbook_url: "docs/runbooks.md#wrongresult", runbook: *explain}

  - name: a probe that keeps failing fires, though none of its findings lasts
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_probe_status{node="a", probe="csi", status="fail"}', values: 1x9}
      - {series: 'nodefit_finding_info{node="a", probe="csi", reason="One", severity="fail", subject="x"}', values: 1x2 stale}
      - {series: 'nodefit_finding_info{node="a", probe="csi", reason="Two", severity="fail", subject="x"}', values: _x3 1x2 stale}
      - {series: 'nodefit_finding_info{node="a", probe="csi", reason="Three", severity="fail", subject="x"}', values: _x6 1x2}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="NodefitProbeFailing", node="a", probe="csi"}', value: 1}

  - name: warnings and blindness fire once they have lasted, but not a silence
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_probe_findings{node="a", probe="nvme", reason="Worn", severity="warn"}', values: 2x400}
      - {series: 'nodefit_probe_findings{node="a", probe="cni", reason="SourceUnreadable", severity="info"}', values: 1x400}
      - {series: 'nodefit_probe_status{node="a", probe="kernel", status="unknown"}', values: 1x400}
      - {series: 'nodefit_probe_status{node="a", probe="gpu", status="unknown"}', values: 1x400}
      - {series: 'nodefit_probe_silenced{node="a", probe="gpu"}', values: 1x400}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - expr: *firing
        eval_time: 6h1m
        exp_samples:
          - {labels: '{alertname="NodefitWarningLasts", node="a", probe="nvme", reason="Worn"}', value: 1}
          - {labels: '{alertname="NodefitProbeUnknown", node="a", probe="kernel"}', value: 1}

  - name: nodes that do not come up fire, with an agent or without
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_gate_state{node="a", gate="network", state="pending"}', values: 1x15}
      - {series: 'nodefit_join_tainted{node="b"}', values: 1x15}
      - {series: 'kube_node_spec_taint{node="b", key="readiness.k8s.io/nodefit"}', values: 1x15}
      - {series: 'kube_node_spec_taint{node="c", key="readiness.k8s.io/nodefit"}', values: 1x15}
      - {series: 'kube_node_spec_taint{node="d", key="example.com/other"}', values: 1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="NodefitGateStuckPending", node="a", gate="network"}', value: 1}
          - {labels: '{alertname="NodefitJoinTaintStuck", node="b"}', value: 1}
          - {labels: '{alertname="NodefitJoinTaintStuck", node="c"}', value: 1}

  - name: a node that waits for its tests fires only after three hours, unless it is silenced or another gate holds it
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_gate_state{node="a", gate="acceptance", state="pending"}', values: 1x200}
      - {series: 'nodefit_gate_tainted{node="a", gate="acceptance"}', values: 1x200}
      - {series: 'nodefit_gate_tainted{node="a", gate="gpu"}', values: 0x200}
      - {series: 'nodefit_probe_status{node="a", probe="acceptance", status="unknown"}', values: 1x200}
      - {series: 'nodefit_probe_status{node="b", probe="acceptance", status="unknown"}', values: 1x200}
      - {series: 'nodefit_probe_silenced{node="b", probe="acceptance"}', values: 1x200}
      - {series: 'nodefit_probe_status{node="c", probe="acceptance", status="unknown"}', values: 1x200}
      - {series: 'nodefit_gate_tainted{node="c", gate="gpu"}', values: 1x200}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[3h])', eval_time: 2h59m, exp_samples: []}
      - {expr: *firing, eval_time: 3h1m, exp_samples: [{labels: '{alertname="NodefitTestsOverdue", node="a"}', value: 1}]}

  - name: what hits the whole fleet is one alert
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_gate_taint_withheld{node="a", gate="clock", reason="BudgetSpent"}', values: 1x15}
      - {series: 'nodefit_gate_taint_withheld{node="b", gate="clock", reason="BudgetSpent"}', values: 1x15}
      - {series: 'nodefit_config_valid{node="a"}', values: 0x15}
      - {series: 'nodefit_config_valid{node="b"}', values: 0x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="NodefitBudgetSpent", gate="clock"}', value: 1}
          - {labels: '{alertname="NodefitConfigInvalid"}', value: 1}
    alert_rule_test:
      - alertname: NodefitBudgetSpent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {gate: clock, severity: critical}
            exp_annotations:
              summary: The clock gate is closed but untainted on 2 node(s)
              runbook_url: docs/runbooks.md#nodefitbudgetspent
              runbook: "More nodes fail than the budget allows, and these still take work. Look in 'kubectl nodefit status' for one common cause before you raise the budget."

  - name: agents that cannot write, do not answer or never start
    interval: 1m
    input_series:
      - *agent
      - {series: 'nodefit_node_synced{node="a"}', values: 0x40}
      - {series: 'nodefit_node_entries_unwritten{node="b", cause="denied"}', values: 2x40}
      - {series: 'nodefit_gate_taint_withheld{node="c", gate="gpu", reason="BudgetUnavailable"}', values: 1x40}
      - {series: 'nodefit_writes_rate_limited{node="f"}', values: 1x40}
      - {series: 'up{job="kube-system/nodefit", node="d"}', values: 0x40}
      - {series: 'up{job="kubernetes-pods", app_kubernetes_io_name="nodefit", node="e"}', values: 0x40}
      - {series: 'kube_daemonset_status_number_unavailable{daemonset="nodefit"}', values: 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="NodefitCannotWrite", node="a"}', value: 1}
          - {labels: '{alertname="NodefitCannotWrite", node="b"}', value: 1}
          - {labels: '{alertname="NodefitCannotWrite", node="c"}', value: 1}
          - {labels: '{alertname="NodefitCannotWrite", node="f"}', value: 1}
          - {labels: '{alertname="NodefitAgentDown", node="d"}', value: 1}
          - {labels: '{alertname="NodefitAgentDown", node="e"}', value: 1}
          - {labels: '{alertname="NodefitAgentsMissing"}', value: 1}

  - name: targets without a node label count as none
    interval: 1m
    input_series:
      - {series: 'nodefit_build_info{instance="10.0.0.1:20260"}', values: 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="NodefitNotScraped"}', value: 1}]}
