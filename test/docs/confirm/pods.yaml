SandboxesFailing:
  run: |
    kubectl get pods -A -o wide --field-selector spec.nodeName=NODE,status.phase=Pending
    journalctl -u kubelet --since -10m | grep -i sandbox
  look: >-
    Pods of unrelated workloads stay in `ContainerCreating` or `Init`, and the kubelet logs the same error for them all.
  clears: >-
    That is when a waiting pod gets its sandbox. Deleting the waiting pods clears it too, though the node may still be broken.

SandboxesInDoubt:
  run: |
    kubectl get pods -A -o wide --field-selector spec.nodeName=NODE,status.phase=Pending
    journalctl -u kubelet --since -10m | grep -i sandbox
  look: >-
    A few pods stay in `ContainerCreating` or `Init`. If their workloads start on other nodes, the fault is this node's.

PodsStuck:
  run: |
    kubectl describe pod -n NAMESPACE POD
  look: >-
    It has a `FailedCreatePodSandBox` Event, and other pods start on the node.
