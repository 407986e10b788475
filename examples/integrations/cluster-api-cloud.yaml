# Read the warnings in docs/integrations.md before you apply this.
# Drains and deletes the Machine, so that its MachineSet makes another.
# To keep instances that only need a reboot, remove ResetRequired and RebootRequired.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {name: cloud}
spec:
  clusterName: prod
  selector: {matchLabels: {cluster.x-k8s.io/deployment-name: cloud}}
  checks:
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 300}
      - {type: Ready, status: Unknown, timeoutSeconds: 300}
      - {type: nodefit.io/ReplacementRequired, status: "True", timeoutSeconds: 600}
      - {type: nodefit.io/ResetRequired, status: "True", timeoutSeconds: 3600}
      - {type: nodefit.io/RebootRequired, status: "True", timeoutSeconds: 3600}
  remediation:
    triggerIf: {unhealthyLessThanOrEqualTo: 10%}
