package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

var (
	samples = flag.Int("samples", 1, "how often to time a fault; slower things are timed a fifth as often")
	window  = flag.Duration("window", time.Second, "how long to measure idle cost for")
	npdPath = flag.String("npd", "", "absolute path of a node-problem-detector binary")
	nrcPath = flag.String("nrc", "", "absolute path of a node-readiness-controller binary")
	nrcCRD  = flag.String("nrc-crd", "", "absolute path of node-readiness-controller's CustomResourceDefinition")
)

// isolatedVariable is set for the copy of this test that has its own network.
const isolatedVariable = "NODEFIT_BENCH_ISOLATED"

// A bench is what the measurements share.
type bench struct {
	*lab.Cluster
	// protobuf is the administrator's client for what is timed, as decoding JSON would add to it.
	protobuf *kubernetes.Clientset
	nodes    int // how many have been made
}

func TestBench(t *testing.T) {
	need.Root(t)
	if os.Getenv(isolatedVariable) == "" {
		isolate(t)
		return
	}
	ip(t, "link set lo up\nlink add eth0 type veth peer name eth1\n") // for the probes to ask about firmware
	b := &bench{Cluster: lab.New(t, lab.Options{NoScheduler: true, Audit: true})}
	config := rest.CopyConfig(b.Config)
	config.ContentType = "application/vnd.kubernetes.protobuf"
	b.protobuf = kubernetes.NewForConfigOrDie(config)
	describeMachine(t)
	// These start first, so that their start is long past when they are measured.
	idlers := b.startIdlers(t)
	t.Run("faults", b.timeFaults)
	t.Run("readiness", b.timeReadiness)
	if *npdPath != "" {
		t.Run("peers", b.timePeers)
	}
	t.Run("size", b.measureSize)
	t.Run("churn", b.measureChurn)
	t.Run("nvml", measureNVML)
	t.Run("idle", func(t *testing.T) { b.measureIdle(t, idlers) })
}

// isolate runs the test again in a network namespace of its own. There it can
// make interfaces, and every address that a program tries by default is ours.
func isolate(t *testing.T) {
	// Building may need the network.
	for _, tool := range []string{"etcd", "kube-apiserver", "kubectl"} {
		_, err := lab.Tool(t.Context(), tool)
		require.NoError(t, err)
	}
	build(t, agentPackage)
	build(t, floorPackage)
	nvmlHeaders(t)
	need.Program(t, "ip", "iproute2")

	args := []string{"-test.run=^TestBench$"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.skip" {
			args = append(args, fmt.Sprintf("-%s=%s", f.Name, f.Value))
		}
	})
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // Pdeathsig follows the thread
	require.NoError(t, cmd.Run())
}

func ip(t *testing.T, commands string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), need.Program(t, "ip", "iproute2"), "-batch", "-")
	cmd.Stdin = strings.NewReader(commands)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func describeMachine(t *testing.T) {
	cpus, err := proc(t).CPUInfo()
	require.NoError(t, err)
	fmt.Printf("%d CPUs (%s), %s\n", len(cpus), cpus[0].ModelName, runtime.Version())
}

func proc(t *testing.T) procfs.FS {
	fs, err := procfs.NewDefaultFS()
	require.NoError(t, err)
	return fs
}

// fewer is the number of samples of what takes seconds.
func fewer() int { return max(1, *samples/5) }
