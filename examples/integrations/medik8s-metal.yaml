# Read the warnings in docs/integrations.md before you apply this.
# Reboots bare-metal nodes, and leaves ReplacementRequired to a person.
# Self Node Remediation installs the template: change "medik8s" to its namespace.
# To reboot through the BMC, name a FenceAgentsRemediationTemplate instead.
# The list of conditions replaces the default one, so it repeats the two for Ready.
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata: {name: metal}
spec:
  selector: {matchLabels: {pool: metal}}
  minHealthy: 90%
  healthyDelay: 15m
  unhealthyConditions:
    - {type: Ready, status: "False", duration: 5m}
    - {type: Ready, status: Unknown, duration: 5m}
    - {type: nodefit.io/ResetRequired, status: "True", duration: 10m}
    - {type: nodefit.io/RebootRequired, status: "True", duration: 10m}
  remediationTemplate:
    apiVersion: self-node-remediation.medik8s.io/v1alpha1
    kind: SelfNodeRemediationTemplate
    name: self-node-remediation-automatic-strategy-template
    namespace: medik8s
