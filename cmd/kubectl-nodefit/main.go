// Kubectl-nodefit is "kubectl nodefit": it shows what a fleet's nodes are fit
// for, and takes them through maintenance. It works through the API alone.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the same login methods as kubectl
	"k8s.io/klog/v2"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/version"
)

// A plugin holds what every command needs: kubectl's flags, and the two output streams.
type plugin struct {
	kube     *genericclioptions.ConfigFlags
	out, err *screen.Screen
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	context.AfterFunc(ctx, stop) // so that a second interrupt kills the process, without waiting for any cleanup
	// What client-go would log is either noise or returned as an error too.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	p := &plugin{kube: genericclioptions.NewConfigFlags(true), out: screen.New(os.Stdout), err: screen.New(os.Stderr)}
	root := p.rootCommand()
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	err := root.ExecuteContext(ctx)
	if err == nil {
		err = p.out.Err()
	}
	if errors.Is(err, errUnfit) {
		os.Exit(exitUnfit)
	}
	if errors.Is(err, errIncomplete) {
		os.Exit(exitIncomplete)
	}
	if err != nil {
		p.printError(ctx, err)
		os.Exit(1)
	}
}

// stopSignals has SIGHUP, except under nohup, since the command of --run would not notice that the terminal has closed.
func stopSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

func (p *plugin) printError(ctx context.Context, err error) {
	if ctx.Err() != nil {
		p.err.Line("Interrupted. Run the same command again to carry on.")
		return
	}
	fmt.Fprintln(p.err, "error:", strings.TrimSpace(err.Error()))
	if next := advice.ForError(err); next != "" {
		p.err.Line("%s", next)
	}
}

func (p *plugin) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:         "kubectl-nodefit",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl nodefit"},
		Short:       "See what nodes are fit for, and take them through maintenance",
		Long: `See what the nodefit agents say of the fleet, understand a node, and take it
through maintenance, with your own credentials.

Start with "kubectl nodefit status", or with "scan" if nodefit is not installed.`,
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.SetOut(p.out)
	root.SetErr(p.err)
	root.SetFlagErrorFunc(usageError)
	p.kube.AddFlags(root.PersistentFlags())
	p.completeKubeFlags(root)
	// Leave kubectl's twenty global flags out of each command's help, where they would hide its own.
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Global Flags:\n{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}",
		`It also takes kubectl's --context, --kubeconfig and so on: see "kubectl nodefit --help".`, 1))
	root.AddCommand(
		p.scanCommand(),
		p.statusCommand(),
		p.explainCommand(),
		p.historyCommand(),
		p.ticketCommand(),
		p.reportCommand(),
		p.featuresCommand(),
		p.inventoryCommand(),
		p.doctorCommand(),
		p.ackCommand(),
		p.silenceCommand(),
		p.identifyCommand(),
		p.acceptCommand(),
		p.maintainCommand(),
		p.releaseCommand(),
		p.retireCommand(),
		p.wavesCommand(),
		p.cleanupCommand(),
	)
	return root
}
