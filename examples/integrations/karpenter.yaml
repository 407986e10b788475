# Read the warnings in docs/integrations.md before you apply this.
# Deletes the NodeClaim of a faulty node, one at a time in each NodePool. It never reboots.
# It skips a pool while more than a tenth of its nodes, rounded up, are faulty.
# To keep instances that only need a reboot, take RebootRequired and ResetRequired out of $wait.
# To keep one node, annotate it with karpenter.sh/do-not-repair=true.
# A pod that cannot be evicted holds up the pool's repairs: set the NodePool's terminationGracePeriod.
apiVersion: v1
kind: ServiceAccount
metadata: {name: replace-nodes, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: replace-nodes}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: replace-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: replace-nodes}
subjects: [{kind: ServiceAccount, name: replace-nodes, namespace: kube-system}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: replace-nodes, namespace: kube-system}
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 240
      template:
        spec:
          serviceAccountName: replace-nodes
          restartPolicy: Never
          containers:
            - name: replace
              image: registry.example.com/kubectl-jq # any image with sh, kubectl and jq
              command: [sh, -ec]
              args:
                - |
                  all=$(kubectl get nodes,nodeclaims.karpenter.sh -o json)
                  claims=$(printf '%s' "$all" | jq -r '
                    # How many seconds each condition must have been True.
                    {"nodefit.io/ReplacementRequired": 600, "nodefit.io/RebootRequired": 3600, "nodefit.io/ResetRequired": 3600} as $wait
                    | INDEX(.items[] | select(.kind == "Node"); .metadata.name) as $nodes
                    | [.items[] | select(.kind == "NodeClaim") | $nodes[.status.nodeName // ""] as $node | select($node)
                        | .metadata + {
                            exempt: ($node.metadata.annotations["karpenter.sh/do-not-repair"] == "true"),
                            faults: [$node.status.conditions[]? | select($wait[.type] and .status == "True")]}]
                    | group_by(.labels["karpenter.sh/nodepool"])[]
                    | (length / 10 | ceil) as $limit
                    | map(select(.faults != []))
                    # Skip a pool that has too many faulty nodes, or is still removing one.
                    | select(length <= $limit and all(.deletionTimestamp == null))
                    | first(.[] | select(.exempt | not) | select(any(.faults[]; now - (.lastTransitionTime | fromdate) > $wait[.type])))
                    | .name')
                  for claim in $claims; do
                    kubectl delete nodeclaims.karpenter.sh "$claim" --wait=false --ignore-not-found
                  done
