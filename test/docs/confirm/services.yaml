KubeletUnhealthy:
  run: |
    curl -sS -m 5 'http://127.0.0.1:10248/healthz?verbose'
  look: >-
    It is refused, times out, or lists a check marked `[-]`. Use the address in the message, if it is another.

RuntimeDown:
  run: |
    crictl --runtime-endpoint unix://SOCKET version
  look: >-
    With [the runtime's socket](probes/services.md), it cannot connect or times out.

RuntimeNotReady:
  run: |
    crictl info | jq .status.conditions
  look: >-
    `RuntimeReady` is `false`, and its message gives the cause.

UnitDown:
  run: |
    systemctl status UNIT
  look: >-
    `Active:` is not `active`.

UnitMissing:
  run: |
    systemctl show -p LoadState UNIT
  look: >-
    It says `not-found`.

RestartLoop:
  run: |
    systemctl show -p NRestarts -p ActiveEnterTimestamp UNIT
  look: >-
    Read it twice, a minute or two apart. `NRestarts` rises.
