# Prometheus rules for nodefit. They expect each target to have a "node" label, and
# group by it and not by the pod, so that a new agent pod does not restart an alert.
groups:
  - name: nodefit.nodes
    rules:
      - alert: NodefitProbeFailing
        # One alert for each finding. A probe that fails with no finding that lasts, or whose agent
        # is too old to export them, gets one without a reason.
        expr: >-
          (max by (node, probe, reason, subject, action, part_kind, part_location, part_serial, part_model) (nodefit_finding_info{severity="fail"})
          or (max by (node, probe) (nodefit_probe_status{status="fail"}) == 1 unless on (node, probe)
          (nodefit_finding_info{severity="fail"} and on (node, probe, reason, subject) nodefit_finding_info{severity="fail"} offset 4m)))
          unless on (node, probe) nodefit_probe_flapping == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.probe }} fails on {{ $labels.node }}{{ with $labels.reason }}: {{ . }}{{ end }}"
          part: "{{ with $labels.part_kind }}{{ . }}, {{ or $labels.part_location \"slot not known\" }}{{ with $labels.part_serial }}, serial {{ . }}{{ end }}{{ end }}"
          # The runbook of the reason, if that is one of nodefit's own. Otherwise this alert's.
          runbook_url: >-
            docs/runbooks.md#{{ if and $labels.reason (or
            (match "^(bmc|bond|clock|cni|cpu|csi|devices|disk|filesystem|gpu|infiniband|kernel|kubeletcert|limits|memory|nic|numa|nvme|pcie|pods|services)$" $labels.probe)
            (match "^(CommandFailed|CommandWarning|EndpointFailed|FileCheckFailed|LogMatched|LookupFailed|PodNotReady|UndatedLines|UnitNotActive)$" $labels.reason)
            (match "^(DataCorrupted|ErrorUnderLoad|FaultBeforeTests|MemoryWornOut|NeedsReboot|NeedsReset|PeerCopyCorrupted|RebootedUnderTest)$" $labels.reason)
            (match "^(SlowAmongPeers|SlowLink|SlowPart|TestFailed|TestWarned|WrongResult|WrongValues)$" $labels.reason))
            }}{{ $labels.reason | toLower }}{{ else }}nodefitprobefailing{{ end }}
          runbook: "'kubectl nodefit explain {{ $labels.node }}' names the part, the remedy and how the fault clears."

      - alert: NodefitWarningLasts
        expr: >-
          max by (node, probe, reason, subject, action, part_kind, part_location, part_serial, part_model) (nodefit_finding_info{severity="warn"})
          or (max by (node, probe, reason) (nodefit_probe_findings{severity="warn"}) > 0 unless on (node, probe, reason)
          (nodefit_finding_info{severity="warn"} and on (node, probe, reason, subject) nodefit_finding_info{severity="warn"} offset 5h))
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.probe }} has warned of {{ $labels.reason }} on {{ $labels.node }} for 6 hours"
          part: "{{ with $labels.part_kind }}{{ . }}, {{ or $labels.part_location \"slot not known\" }}{{ with $labels.part_serial }}, serial {{ . }}{{ end }}{{ end }}"
          runbook_url: >-
            docs/runbooks.md#{{ if and $labels.reason (or
            (match "^(bmc|bond|clock|cni|cpu|csi|devices|disk|filesystem|gpu|infiniband|kernel|kubeletcert|limits|memory|nic|numa|nvme|pcie|pods|services)$" $labels.probe)
            (match "^(CommandFailed|CommandWarning|EndpointFailed|FileCheckFailed|LogMatched|LookupFailed|PodNotReady|UndatedLines|UnitNotActive)$" $labels.reason)
            (match "^(DataCorrupted|ErrorUnderLoad|FaultBeforeTests|MemoryWornOut|NeedsReboot|NeedsReset|PeerCopyCorrupted|RebootedUnderTest)$" $labels.reason)
            (match "^(SlowAmongPeers|SlowLink|SlowPart|TestFailed|TestWarned|WrongResult|WrongValues)$" $labels.reason))
            }}{{ $labels.reason | toLower }}{{ else }}nodefitwarninglasts{{ end }}
          runbook: "The node is usable. Plan the repair that 'kubectl nodefit explain {{ $labels.node }}' describes."

      - alert: NodefitProbeUnknown
        expr: max by (node, probe) (nodefit_probe_status{status="unknown", probe!="acceptance"}) == 1 unless max by (node, probe) (nodefit_probe_silenced) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.probe }} cannot be measured on {{ $labels.node }}"
          runbook_url: "docs/runbooks.md#nodefitprobeunknown"
          runbook: "A fault would go unseen. The probe's Node condition says what it lacks: supply that, or switch the probe off."

      - alert: NodefitProbeFlapping
        expr: max by (node, probe) (nodefit_probe_flapping) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.probe }} keeps failing and recovering on {{ $labels.node }}"
          runbook_url: "docs/runbooks.md#nodefitprobeflapping"
          runbook: "It is held failed until it is calm. The Node's Events name the part. After a repair, 'kubectl nodefit ack {{ $labels.node }} {{ $labels.probe }}' releases it."

      - alert: NodefitGateStuckPending
        # A gate that still fails closes after pendingTimeout, so this must be shorter. The
        # acceptance gate may take much longer, and has the next alert.
        expr: max by (node, gate) (nodefit_gate_state{state="pending", gate!="acceptance"}) == 1 unless on (node) nodefit_probe_planned_work
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.gate }} gate of {{ $labels.node }} has not opened"
          runbook_url: "docs/runbooks.md#nodefitgatestuckpending"
          runbook: "'kubectl nodefit explain {{ $labels.node }}' says what it waits for. If that is a DaemonSet, 'kubectl nodefit doctor' checks its tolerations."

      - alert: NodefitTestsOverdue
        # By default a node may wait an hour for its turn, and an hour for the result. The tests do
        # not start while another gate holds the node, and that has an alert of its own.
        expr: >-
          max by (node) (nodefit_probe_status{status="unknown", probe="acceptance"}) == 1
          unless on (node) nodefit_probe_silenced{probe="acceptance"} == 1
          unless on (node) nodefit_gate_tainted{gate!="acceptance"} == 1
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "The acceptance tests of {{ $labels.node }} have been due for 3 hours"
          runbook_url: "docs/runbooks.md#nodefittestsoverdue"
          runbook: "The node is still pending, or has gone to work untested. 'kubectl nodefit explain {{ $labels.node }}' says what the tests wait for. To take it as it is, run 'kubectl nodefit ack {{ $labels.node }} acceptance'."

      - alert: NodefitJoinTaintStuck
        # A node with no agent shows only in kube-state-metrics.
        expr: max by (node) (nodefit_join_tainted == 1 or kube_node_spec_taint{key="readiness.k8s.io/nodefit"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} still has the join taint, and takes no work"
          runbook_url: "docs/runbooks.md#nodefitjointaintstuck"
          runbook: "Its agent is not running, or cannot write the Node. Look at the agent's pod: its image must be in reach, and so must the API server before the CNI is up."

      - alert: NodefitBudgetSpent
        expr: count by (gate) (max by (node, gate) (nodefit_gate_taint_withheld{reason="BudgetSpent"}))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.gate }} gate is closed but untainted on {{ $value }} node(s)"
          runbook_url: "docs/runbooks.md#nodefitbudgetspent"
          runbook: "More nodes fail than the budget allows, and these still take work. Look in 'kubectl nodefit status' for one common cause before you raise the budget."

  - name: nodefit.agents
    rules:
      - alert: NodefitConfigInvalid
        expr: count(max by (node) (nodefit_config_valid) == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The config is invalid on {{ $value }} node(s)"
          runbook_url: "docs/runbooks.md#nodefitconfiginvalid"
          runbook: "Agents keep their last valid config, and new nodes are not probed at all. The ConfigInvalid Events and 'nodefit config validate' name the line."

      - alert: NodefitCannotWrite
        expr: >-
          count by (node) (nodefit_node_synced == 0 or nodefit_node_entries_unwritten{cause!="conflict"} > 0
          or nodefit_gate_taint_withheld{reason="BudgetUnavailable"} or nodefit_writes_rate_limited == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} cannot keep its Node up to date"
          runbook_url: "docs/runbooks.md#nodefitcannotwrite"
          runbook: "Its log says what is refused, is undone or keeps changing. After a change of prefix, list the old one under the chart's admissionPolicy.alsoAllow."

      - alert: NodefitAgentDown
        expr: max by (node) (up{job=~".*nodefit"} or up{app_kubernetes_io_name="nodefit"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} does not answer"
          runbook_url: "docs/runbooks.md#nodefitagentdown"
          runbook: "The Node keeps its last conditions and taints. If the node is up, look at the agent's pod, and at firewalls between it and Prometheus."

      - alert: NodefitAgentsMissing
        # A pod that never starts is no target. This needs kube-state-metrics.
        expr: max(kube_daemonset_status_number_unavailable{daemonset="nodefit"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "No agent is ready on {{ $value }} node(s)"
          runbook_url: "docs/runbooks.md#nodefitagentsmissing"
          runbook: "'kubectl nodefit status' lists them as unwatched. Look at their agents' pods."

      - alert: NodefitNotScraped
        expr: absent(nodefit_build_info{node!=""})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No agent is scraped with a node label, so the other alerts are blind
          runbook_url: "docs/runbooks.md#nodefitnotscraped"
          runbook: Check that the DaemonSet runs, and that the scrape config copies each pod's node name to the label "node".
