# Read the warnings in docs/integrations.md before you apply this.
# Reboots cloud nodes, and replaces those that are still unhealthy after 30 minutes.
# Every condition starts at the first step, so a node that needs replacing is rebooted first.
# Machine Deletion Remediation needs OpenShift's Machine API, and does not work with Cluster API.
# Change "medik8s" to the namespace of Self Node Remediation.
apiVersion: machine-deletion-remediation.medik8s.io/v1alpha1
kind: MachineDeletionRemediationTemplate
metadata: {name: replace, namespace: medik8s}
spec: {template: {spec: {}}}
---
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata: {name: cloud}
spec:
  selector: {matchLabels: {pool: cloud}}
  minHealthy: 90%
  healthyDelay: 15m
  unhealthyConditions:
    - {type: Ready, status: "False", duration: 5m}
    - {type: Ready, status: Unknown, duration: 5m}
    - {type: nodefit.io/ResetRequired, status: "True", duration: 10m}
    - {type: nodefit.io/RebootRequired, status: "True", duration: 10m}
    - {type: nodefit.io/ReplacementRequired, status: "True", duration: 10m}
  escalatingRemediations:
    - order: 1
      timeout: 30m
      remediationTemplate:
        apiVersion: self-node-remediation.medik8s.io/v1alpha1
        kind: SelfNodeRemediationTemplate
        name: self-node-remediation-automatic-strategy-template
        namespace: medik8s
    - order: 2
      timeout: 30m
      remediationTemplate:
        apiVersion: machine-deletion-remediation.medik8s.io/v1alpha1
        kind: MachineDeletionRemediationTemplate
        name: replace
        namespace: medik8s
