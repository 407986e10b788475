ConfigMissing:
  run: |
    ls -l /etc/cni/net.d
  look: >-
    There is no `.conf`, `.conflist` or `.json` file, or only one for `loopback`. Use the folder that the message names, if it is another.

ConfigInvalid:
  run: |
    ls -l /etc/cni/net.d
    jq . FILE
  look: >-
    The file that the message names is empty or not JSON, or lacks what the message says, such as a plugin's `type`.

PluginMissing:
  run: |
    ls -lL /opt/cni/bin
  look: >-
    The program is not there, has size 0, or is not executable. If the runtime looks in other folders, `crictl info` names them.

NetworkNotReady:
  run: |
    crictl info | jq .status.conditions
  look: >-
    `NetworkReady` is `false`, and its message gives the cause.

AgentNotReady:
  run: |
    kubectl get pods -A -o wide --field-selector spec.nodeName=NODE
    ss -ltnx
  look: >-
    The CNI's pod is missing or not ready, or nothing listens at [its daemon's endpoint](probes/cni.md). If that is a URL, ask it with `curl -i` on the node.

MultusNotReady:
  run: |
    ss -lx | grep multus.sock
    grep -rl multus-shim /etc/cni/net.d
  look: >-
    Nothing listens on the socket, and a config still names `multus-shim`.
