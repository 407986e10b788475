# Prometheus rules for nodefit-controller. Load them only where it is installed.
# Only the leader counts, so each takes the highest value among the replicas.
groups:
  - name: nodefit.controller
    rules:
      - alert: NodefitControllerDown
        expr: absent(nodefit_controller_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of nodefit-controller leads, or none is scraped
          runbook_url: "docs/runbooks.md#nodefitcontrollerdown"
          runbook: "The agents still gate their nodes, but waves, repairs and tests stand still, and their nodes stay out of service. Look at the pods labelled app.kubernetes.io/name=nodefit-controller, and at their logs."

      - alert: NodefitAgentsSilent
        expr: max(nodefit_controller_silent_agents) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent has stopped reporting on {{ $value }} node(s)"
          runbook_url: "docs/runbooks.md#nodefitagentssilent"
          runbook: "A fault on them would go unseen. 'kubectl nodefit status' lists them as unwatched. Look at their agents' pods."

      - alert: NodefitWaveHalted
        expr: max(nodefit_controller_waves{state="halted"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} detached wave(s) have halted"
          runbook_url: "docs/runbooks.md#nodefitwavehalted"
          runbook: "'kubectl nodefit waves' says why. A node at which a wave has failed stays cordoned. Mend the cause, and then resume or cancel the wave."

      - alert: NodefitRepairsStopped
        expr: max by (cause) (nodefit_controller_repair_stopped) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Repairs are stopped, because {{ if eq $labels.cause \"alike\" }}many nodes fail alike{{ else }}they have failed on too many nodes{{ end }}"
          runbook_url: "docs/runbooks.md#nodefitrepairsstopped"
          runbook: "Look in 'kubectl nodefit status' for one common cause, and in the logs of the Jobs labelled nodefit.io/job=repair. The RepairWaits Events name the limit."

      - alert: NodefitNodesHandedOver
        expr: max(nodefit_controller_repair_nodes{state="handed_over"}) > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} node(s) are cordoned, and wait for a person"
          runbook_url: "docs/runbooks.md#nodefitnodeshandedover"
          runbook: "The HandedOver Events say why. 'kubectl nodefit ticket NODE' describes the fault, and 'kubectl nodefit release NODE' puts a mended node back in service."

      - alert: NodefitTicketsUnsent
        expr: max(nodefit_controller_unsent_tickets) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The webhook has not accepted {{ $value }} ticket(s)"
          runbook_url: "docs/runbooks.md#nodefitticketsunsent"
          runbook: "The controller keeps trying, and the leader's log has the error. Check the webhook, and the address and token in its Secret."

      - alert: NodefitTestsCannotRun
        # The share keeps a few mishaps in a large fleet from firing it.
        expr: >-
          round(sum(increase(nodefit_controller_acceptance_runs_total{result="not_run"}[3h]))) >= 2
          > sum(increase(nodefit_controller_acceptance_runs_total[3h])) / 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Acceptance tests could not be run {{ $value }} times in 3 hours"
          runbook_url: "docs/runbooks.md#nodefittestscannotrun"
          runbook: "Such nodes wait until their gate times out, and by default then go to work untested. The TestsNotRun Events say why, such as an image that cannot be pulled. Mend that, and run 'kubectl nodefit accept NODE'."

      - alert: NodefitNodesWaitForTests
        # By default a gate stops waiting after an hour, so this must be shorter.
        expr: max(nodefit_controller_acceptance_nodes{state="waiting"}) > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} node(s) wait for their acceptance tests to start"
          runbook_url: "docs/runbooks.md#nodefitnodeswaitfortests"
          runbook: "'kubectl nodefit explain NODE' says what a node waits for. If that is a turn, raise acceptance.maxAtOnce in the controller's config. If it is pods, drain the node."
