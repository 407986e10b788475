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
          runbook: "The agents still gate their nodes, but waves and repairs stand still, and their nodes stay cordoned. Look at the pods labelled app.kubernetes.io/name=nodefit-controller, and at their logs."

      - alert: NodefitAgentsSilent
        expr: max(nodefit_controller_silent_agents) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent has stopped reporting on {{ $value }} node(s)"
          runbook: "A fault on them would go unseen. 'kubectl nodefit status' lists them as unwatched. Look at their agents' pods."

      - alert: NodefitWaveHalted
        expr: max(nodefit_controller_waves{state="halted"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} detached wave(s) have halted"
          runbook: "'kubectl nodefit waves' says why. A node at which a wave has failed stays cordoned. Mend the cause, and then resume or cancel the wave."

      - alert: NodefitRepairsStopped
        expr: max by (cause) (nodefit_controller_repair_stopped) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Repairs are stopped, because {{ if eq $labels.cause \"alike\" }}many nodes fail alike{{ else }}they have failed on too many nodes{{ end }}"
          runbook: "Look in 'kubectl nodefit status' for one common cause, and in the logs of the Jobs labelled nodefit.io/job=repair. The RepairWaits Events name the limit."

      - alert: NodefitNodesHandedOver
        expr: max(nodefit_controller_repair_nodes{state="handed_over"}) > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} node(s) are cordoned, and wait for a person"
          runbook: "The HandedOver Events say why. 'kubectl nodefit ticket NODE' describes the fault, and 'kubectl nodefit release NODE' puts a mended node back in service."

      - alert: NodefitTicketsUnsent
        expr: max(nodefit_controller_unsent_tickets) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The webhook has not accepted {{ $value }} ticket(s)"
          runbook: "The controller keeps trying, and the leader's log has the error. Check the webhook, and the address and token in its Secret."
