# Read the warnings in docs/integrations.md before you apply this.
# Cuts the power, with no drain, and once more if the node is still unhealthy after 20 minutes.
# If that fails too, Metal3 marks the host as unhealthy and has the Machine replaced.
# ReplacementRequired is left to a person.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3RemediationTemplate
metadata: {name: reboot}
spec:
  template:
    spec:
      strategy: {type: Reboot, retryLimit: 1, timeoutSeconds: 1200}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {name: metal}
spec:
  clusterName: prod
  selector: {matchLabels: {cluster.x-k8s.io/deployment-name: metal}}
  checks:
    nodeStartupTimeoutSeconds: 3600
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 300}
      - {type: Ready, status: Unknown, timeoutSeconds: 300}
      - {type: nodefit.io/ResetRequired, status: "True", timeoutSeconds: 600}
      - {type: nodefit.io/RebootRequired, status: "True", timeoutSeconds: 600}
  remediation:
    triggerIf: {unhealthyLessThanOrEqualTo: 10%}
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3RemediationTemplate, name: reboot}
