# Resets NVIDIA GPUs: in a repair those in NODEFIT_SUBJECTS, and in a wave all of them.
# To use it in a wave, put in your own image:
#
#   kubectl nodefit maintain gpu-17 --reason "remap rows" --detach --job gpu-reset.yaml
#
# After a success the controller acknowledges the fault. So this must fail unless every subject was reset.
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
      # The Job needs no network, so it does not wait for the CNI.
      hostNetwork: true
      containers:
        - name: reset
          image: localhost/nodefit:0.1.0-shell
          env:
            # How often to try while a GPU is in use, and the pause between two tries.
            - {name: TRIES, value: "6"}
            - {name: PAUSE_SECONDS, value: "7"}
          command:
            - sh
            - -euc
            - |
              host=/host
              # Only GPUs are here. An NVSwitch has a driver of its own.
              bound=$host/sys/bus/pci/drivers/nvidia
              fail() { printf 'cannot reset: %s\n' "$1" >&2; exit 1; }

              # Choose the GPUs. A subject is text from the host, and is used only once it has the form of a PCI address.
              gpus=
              add() { case "$gpus " in *" $1 "*) ;; *) gpus="$gpus $1" ;; esac; }
              add_all() {
                for path in "$bound"/*:*; do
                  [ -e "$path" ] || fail "NVIDIA's driver has no GPU on this host"
                  add "${path##*/}"
                done
              }
              add_subject() {
                case $1 in
                driver) add_all ;; # the driver has not said which GPU it is
                *[!0-9a-f:.]*) fail "the subject '$1' is not a PCI address" ;;
                ????*:??:??.?)
                  [ -e "$bound/$1" ] || fail "$1 is not a GPU of NVIDIA's driver: it may be an NVSwitch, an AMD GPU, or gone"
                  add "$1"
                  ;;
                *) fail "the subject '$1' is not a PCI address" ;;
                esac
              }
              if [ -z "${NODEFIT_ACTION+set}${NODEFIT_SUBJECTS+set}" ]; then
                add_all # a wave
              else
                while IFS= read -r subject; do add_subject "$subject"; done <<END
              ${NODEFIT_SUBJECTS:-}
              END
              fi

              # Find nvidia-smi. The GPU Operator's comes first, since it fits the module that the Operator has loaded.
              smi() { chroot "$root" nvidia-smi "$@"; }
              root=$host/run/nvidia/driver
              smi --help >/dev/null 2>&1 || root=$host
              smi --help >/dev/null 2>&1 || fail "neither the host nor /run/nvidia/driver has an nvidia-smi that runs"

              # Persistence mode counts as a use of the GPU. Switch it off, and on again however this ends.
              persistent=
              restore() {
                status=$?
                for gpu in $persistent; do
                  smi -i "$gpu" -pm 1 || { echo "cannot switch persistence mode on again for $gpu" >&2; status=1; }
                done
                exit "$status"
              }
              trap restore EXIT
              trap 'exit 1' TERM INT
              for gpu in $gpus; do
                if [ "$(smi -i "$gpu" --query-gpu=persistence_mode --format=csv,noheader)" = Enabled ]; then
                  persistent="$persistent $gpu"
                  smi -i "$gpu" -pm 0 || fail "persistence mode cannot be switched off for $gpu"
                fi
              done

              # Use one command for all, since some GPUs can be reset only together with their NVLink peers.
              list=$(printf '%s' "${gpus# }" | tr ' ' ,)
              try=1
              until answer=$(smi --gpu-reset -i "$list" 2>&1); do
                printf '%s\n' "$answer"
                printf '%s\n' "$answer" | grep -Eqi 'in use|being used' || fail "nvidia-smi has failed"
                [ "$try" -lt "$TRIES" ] || fail "a GPU is still in use after $TRIES tries"
                try=$((try + 1))
                sleep "$PAUSE_SECONDS"
              done
              printf '%s\n' "$answer"
              for gpu in $gpus; do
                printf '%s\n' "$answer" | grep -qi "^GPU 0*$gpu was successfully reset" || fail "nvidia-smi does not say that it has reset $gpu"
              done
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 512Mi}
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true}
      volumes:
        - {name: host, hostPath: {path: /}}
