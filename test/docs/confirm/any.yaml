CheckFailed:
  run: |
    kubectl get node NODE -o jsonpath='{range .status.conditions[?(@.status=="Unknown")]}{.type}: {.message}{"\n"}{end}'
  look: >-
    The message names the file, socket or program that failed. Try the same one on the node, as root. If that works, the agent lacks a mount or a privilege. If it fails or hangs too, the fault is the node's.

Flapping:
  run: |
    kubectl get events -n default --field-selector involvedObject.name=NODE --sort-by=.lastTimestamp
  look: >-
    The same failure comes and goes. Confirm the reason that those Events name, by its own runbook. Failures too short to be published leave no Event, so also read `dmesg -T` and `journalctl -p warning` for that time.
  clears: >-
    By default that takes at most 45 minutes after the last failure.

PlannedWork:
  run: |
    kubectl get node NODE -L nvidia.com/gpu-driver-upgrade-state,nvidia.com/mig.config.state
  look: >-
    The label that the message names shows work under way, such as `drain-required` or `pending`.

PlannedWorkOverdue:
  run: |
    kubectl get node NODE -L nvidia.com/gpu-driver-upgrade-state,nvidia.com/mig.config.state
    kubectl get pods -A -o wide --field-selector spec.nodeName=NODE
  look: >-
    A label still shows work under way, such as `drain-required` or `pending`. The operator's pod for that step is not ready, or a workload's pod has not left.

SourceUnreadable:
  run: |
    ls -l FILE
  look: >-
    Take the file or device that the message names. If root can read it on the node, the agent lacks a mount or a privilege.
