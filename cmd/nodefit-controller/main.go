// Nodefit-controller does for a fleet what a node cannot do for itself. It is
// optional: the agents do their whole job without it.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/version"
)

// gcPercent is half of Go's default. Nearly all of each Node that arrives is garbage
// at once, so collecting sooner lowers the peak of memory.
const gcPercent = 50

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	slog.SetDefault(logger)
	klog.SetSlogLogger(logger)
	runtimelog.SetLogger(logr.FromSlogHandler(logger.Handler()))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, nodeapi.ControllerName+":", err)
		os.Exit(1)
	}
}

type flags struct {
	kubeconfig string
	config     string
	namespace  string
	listen     string
}

func newCommand() *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use:   nodeapi.ControllerName,
		Short: "Do for a fleet what a node cannot do for itself",
		Long: `nodefit-controller does the jobs that an agent cannot do for its own node: it says
that an agent has died, frees lost nodes' slots, carries out detached waves and, if
the config says so, repairs and tests nodes. Of several replicas, one leads and the
others wait. The config file is read once, at the start. KUBECONFIG and
~/.kube/config are never read.

It serves /metrics, /healthz and /readyz. A replica is ready once it has filled
its cache, whether or not it leads.`,
		Example:           `  nodefit-controller --kubeconfig lab.kubeconfig --namespace nodefit --listen 127.0.0.1:20261`,
		Version:           version.String(),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		SilenceErrors:     true,
		SilenceUsage:      true,
		RunE:              func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), f) },
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: the pod's service account)")
	cmd.Flags().StringVar(&f.config, "config", "", "config `file` (default: none, so every setting has its default)")
	cmd.Flags().StringVar(&f.namespace, "namespace", "", "`namespace` of the leader's Lease, the agents' budget, the waves and the Jobs (default: the pod's own)")
	cmd.Flags().StringVar(&f.listen, "listen", ":20261", "`address` of the HTTP pages")
	return cmd
}
