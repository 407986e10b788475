EndpointFailed:
  run: |
    ss -ltnx
    curl -sS -i -m 5 URL
  look: >-
    Nothing listens at the check's address. Or, for an `http` check, the request times out or gets another status or body than the check expects.

LookupFailed:
  run: |
    dig +time=2 +tries=1 @SERVER NAME
  look: >-
    With the check's server and name, the query times out, or its answer has no address.

FileCheckFailed:
  run: |
    stat FILE
  look: >-
    Compare whether it exists, and its `Modify` time, with the check's settings. If the check looks for text, read the file.

UnitNotActive:
  run: |
    systemctl status UNIT
  look: >-
    `Active:` is not `active`, or the unit could not be found.

PodNotReady:
  run: |
    kubectl get pods -A --show-labels --field-selector spec.nodeName=NODE
  look: >-
    No pod that the check selects has all its containers ready.

LogMatched:
  run: |
    dmesg -T | grep -F 'TEXT'
  look: >-
    Take `TEXT` from the line that the message quotes. If the check follows a file, search that file instead.

UndatedLines:
  run: |
    grep -nE 'PATTERN' FILE
  look: >-
    With the check's pattern and file, there are matching lines that do not start with a time.

CommandFailed:
  run: |
    COMMAND; echo $?
  look: >-
    Run the check's own command, if you know that it changes nothing. Its [exit code](probes/custom.md) reports a problem. If it passes for you, compare your user, environment and mounts with the agent's.

CommandWarning:
  run: |
    COMMAND; echo $?
  look: >-
    Run the check's own command, if you know that it changes nothing. It exits with 1.
