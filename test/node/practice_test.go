//go:build node

package node

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

// This file is "make practice": the node lab with nodefit not installed, kept up for a reader.
//
//	the reader's kubectl ──▶ a port on the machine's loopback ──▶ the API server, in the lab's network
//
// The supervisor opens that port, and its child inherits it. So the reader's terminal needs no root.

var (
	practice       = flag.Bool("practice", false, "run no test, and keep a cluster up until Ctrl-C")
	practiceFolder = flag.String("practice-folder", "", "where the reader's files go; -practice sets it for its child")
)

const (
	practiceNode = "practice"
	// inheritedListener is the child's descriptor for the first of exec.Cmd.ExtraFiles.
	inheritedListener = 3
)

const invitation = `
The practice cluster is up. Its one node, %q, has a real kubelet and nodefit's images.
nodefit is not installed. In another terminal, at the top of the checkout, run:

    . %s

That sets KUBECONFIG, IMAGE and NODE, and puts kubectl, helm and the plugin on PATH.
Then follow docs/tutorial.md. Ctrl-C here ends the cluster and removes its files.
If this runs in the background, send SIGTERM to make.
`

// supervisePractice does the set-up that needs the machine's network, and then runs TestPractice in the lab.
func supervisePractice() (err error) {
	ctx, stop := untilStopped()
	defer stop()
	if err := checkPracticeNeeds(); err != nil {
		return err
	}
	if err := fetchAndBuild(ctx); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	folder, err := os.MkdirTemp("", "nodefit-practice-")
	if err != nil {
		return err
	}

	fmt.Println("Building the images and starting the cluster. This takes a few minutes.")
	err = supervise(ctx, func(child *exec.Cmd) error {
		child.Args = []string{child.Path, "-test.run=^TestPractice$", "-practice-folder=" + folder}
		child.ExtraFiles = []*os.File{socket}
		child.SysProcAttr.Setpgid = true // Ctrl-C then reaches only this process, which ends the child.
		child.Stdout, child.Stderr = pipeTo{os.Stdout}, pipeTo{os.Stderr}
		if err := child.Run(); ctx.Err() == nil {
			return err
		}
		return nil
	})
	if err := errors.Join(err, os.RemoveAll(folder)); err != nil {
		return err
	}
	fmt.Println("\nThe cluster is stopped and its files are removed.")
	return nil
}

// pipeTo hides a file from exec.Cmd, which then gives the child a pipe.
// A terminal may refuse output from a process group in the background.
type pipeTo struct{ io.Writer }

// checkPracticeNeeds names all that is missing at once, before anything slow is built.
func checkPracticeNeeds() error {
	var missing []string
	if os.Geteuid() != 0 {
		missing = append(missing, "root")
	}
	for _, program := range slices.Sorted(maps.Keys(neededPrograms)) {
		if _, found := need.Find(program); !found {
			missing = append(missing, fmt.Sprintf("%s (package %s)", program, neededPrograms[program]))
		}
	}
	if len(missing) > 0 {
		return errors.New("the cluster needs these, which are missing. The packages are Debian's unless it says otherwise:\n  " + strings.Join(missing, "\n  "))
	}
	return nil
}

func fetchAndBuild(ctx context.Context) error {
	if out, err := exec.CommandContext(ctx, "go", "mod", "download").CombinedOutput(); err != nil {
		return fmt.Errorf("go mod download: %w\n%s", err, out)
	}
	for _, tool := range []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl", "kubelet"} {
		if _, err := lab.Tool(ctx, tool); err != nil {
			return err
		}
	}
	return nil
}

// TestPractice is a test only so that it can use the lab's helpers. It runs until it is killed.
func TestPractice(t *testing.T) {
	if *practiceFolder == "" {
		t.Skip(`only "make practice" runs this`)
	}
	socket := os.NewFile(inheritedListener, "listener")
	listener, err := net.FileListener(socket)
	require.NoError(t, errors.Join(err, socket.Close()))

	c := newCluster(t)
	c.bootPracticeNode(t)
	env := c.writeReaderFiles(t, *practiceFolder, listener.Addr())
	if uid, gid := os.Getenv("SUDO_UID"), os.Getenv("SUDO_GID"); uid != "" {
		c.run(t, "chown", "--recursive", "--no-dereference", uid+":"+gid, *practiceFolder)
	}
	fmt.Printf(invitation, practiceNode, env)
	require.NoError(t, c.forward(listener))
}

// bootPracticeNode starts a node that is ready for pods, as in a cluster that someone already uses.
func (c *cluster) bootPracticeNode(t *testing.T) *node {
	n := c.boot(t, practiceNode, "shared")
	require.NoError(t, c.Apply(t.Context(), read(t, "testdata/cni.yaml")+indent("tolerations: [{operator: Exists}]\n", 6)))
	c.kubectl(t, "wait", "node/"+practiceNode, "--for=condition=Ready", "--timeout=5m")
	return n
}

// writeReaderFiles fills a folder with a kubeconfig for the given address, and with programs.
// It returns the script that points a shell at them.
func (c *cluster) writeReaderFiles(t *testing.T, folder string, server net.Addr) string {
	kubeconfig, err := clientcmd.LoadFromFile(c.Kubeconfig)
	require.NoError(t, err)
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server, cluster.TLSServerName = "https://"+server.String(), address
	}
	require.NoError(t, clientcmd.WriteToFile(*kubeconfig, filepath.Join(folder, "kubeconfig")))

	bin := filepath.Join(folder, "bin")
	c.run(t, "go", "build", "-buildvcs=false", "-o", bin+"/", "./cmd/kubectl-nodefit")
	kubectl, err := lab.Tool(t.Context(), "kubectl")
	require.NoError(t, err)
	// Copies, since the reader may not be able to enter root's folders.
	c.run(t, "cp", kubectl, need.Program(t, "helm", neededPrograms["helm"]), bin)

	quoted := "'" + strings.ReplaceAll(folder, "'", `'\''`) + "'"
	env := filepath.Join(folder, "env")
	write(t, env, fmt.Sprintf("export KUBECONFIG=%[1]s/kubeconfig KUBECACHEDIR=%[1]s/cache PATH=%[1]s/bin:\"$PATH\"\n"+
		"export IMAGE=localhost/nodefit NODE=%s\n", quoted, practiceNode))
	return env
}

// forward joins each connection to the API server, until the listener fails or is closed.
// It passes on TLS as it is, so a client still needs the kubeconfig's credentials.
func (c *cluster) forward(listener net.Listener) error {
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer client.Close()
			server, err := net.Dial("tcp", c.Address.String())
			if err != nil {
				return // The client reports a closed connection.
			}
			go func() {
				defer server.Close()
				_, _ = io.Copy(server, client)
			}()
			_, _ = io.Copy(client, server)
		}()
	}
}
