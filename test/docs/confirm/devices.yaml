DevicesWithdrawn:
  run: |
    kubectl get node NODE -o jsonpath='{.status.capacity}{"\n"}{.status.allocatable}{"\n"}'
  look: >-
    The resource's number is lower in the second line. With DRA, look for a device with `taints` in `kubectl get resourceslices --field-selector spec.nodeName=NODE -o yaml`.

NoDevicesOffered:
  run: |
    kubectl get node NODE -o jsonpath='{.status.allocatable}{"\n"}'
    kubectl get resourceslices --field-selector spec.nodeName=NODE
  look: >-
    The resource is 0 or gone, and no slice of the DRA driver offers a device.

PluginNotStarted:
  run: |
    kubectl get node NODE -o jsonpath='{.status.allocatable}{"\n"}'
    kubectl get pods -A -o wide --field-selector spec.nodeName=NODE
  look: >-
    The resource is 0 or gone, and the plugin's pod is missing or has not started.

DeviceUnlisted:
  run: |
    kubectl get resourceslices --field-selector spec.nodeName=NODE -o jsonpath='{.items[*].spec.devices[*].name}'
  look: >-
    It lists fewer devices than `nvidia-smi -L` or `lspci` shows on the node, or than a like node offers.

PluginAway:
  run: |
    kubectl get pods -A -o wide --field-selector spec.nodeName=NODE
  look: >-
    The pod of the device plugin or DRA driver is starting, or has just restarted.

NeverOffered:
  run: |
    kubectl get node NODE -o jsonpath='{.status.capacity}{"\n"}'
    kubectl get resourceslices --field-selector spec.nodeName=NODE
  look: >-
    Neither shows a GPU.
