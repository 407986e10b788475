DriverMissing:
  run: |
    ls -l /var/lib/kubelet/plugins_registry
    ss -lxp | grep -F DRIVER
    kubectl get pods -A -o wide --field-selector spec.nodeName=NODE
  look: >-
    The driver has no socket in the registry, or its pod is missing or not running. ss shows only the sockets of pods on the host's network.

DriverUnhealthy:
  run: |
    kubectl logs -n NAMESPACE POD --all-containers --tail=50
  look: >-
    Take the driver's pod on this node. Its `livenessprobe` sidecar, if it has one, makes the same call as nodefit, and logs that the health check failed.

DriverNotReady:
  run: |
    kubectl logs -n NAMESPACE POD --all-containers --tail=50
  look: >-
    Take the driver's pod on this node. The driver is still waiting for something, such as its storage or the cloud's metadata.

DriverNotRegistered:
  run: |
    kubectl get csinode NODE -o jsonpath='{.spec.drivers[*].name}'
  look: >-
    The driver is not listed.

DriverNotExpected:
  run: |
    kubectl get csinode NODE -o jsonpath='{.spec.drivers[*].name}'
  look: >-
    It lists a driver that `expect.drivers` does not.

StaleSocket:
  run: |
    ls -l /var/lib/kubelet/plugins_registry
    kubectl get csinode NODE -o jsonpath='{.spec.drivers[*].name}'
  look: >-
    A socket is left of a driver that is not listed, and that has no pod on the node.
