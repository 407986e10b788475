# Reboots a node through its systemd. To use it in a wave, put in your own image:
#
#   kubectl nodefit maintain -l pool=gpu --reason "new kernel" --detach --job reboot.yaml --await-reboot
#
# The controller adds the name, the node, the tolerations and NODEFIT_BOOT_ID.
apiVersion: batch/v1
kind: Job
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodefit-job
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # systemd hangs up on a caller that is outside its PID namespace.
      hostPID: true
      # The fault may be in the CNI.
      hostNetwork: true
      containers:
        - name: reboot
          image: localhost/nodefit:0.1.0-shell
          env:
            # The time that the kubelet has to report the Job's success.
            - {name: DELAY_SECONDS, value: "15"}
          command:
            - sh
            - -euc
            - |
              fail() { echo "cannot reboot: $1" >&2; exit 1; }

              [ -n "${NODEFIT_BOOT_ID:-}" ] || fail "NODEFIT_BOOT_ID is empty, so a second reboot could not be ruled out"
              read -r boot </host/proc/sys/kernel/random/boot_id || fail "the host's boot ID cannot be read"
              if [ "$boot" != "$NODEFIT_BOOT_ID" ]; then
                echo "the host has rebooted since this attempt began, so there is nothing to do"
                exit 0
              fi

              [ -d /host/run/systemd/system ] || fail "the host does not run systemd; give the controller a Job that suits it"
              # Such a timer is kept only in /run, so it cannot fire in a later boot.
              chroot /host systemd-run --description="Reboot for nodefit" \
                --on-active="${DELAY_SECONDS}s" --timer-property=AccuracySec=1s systemctl reboot ||
                fail "systemd has not accepted the request"
              echo "the host reboots in $DELAY_SECONDS seconds"
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 128Mi}
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true}
      volumes:
        - {name: host, hostPath: {path: /}}
