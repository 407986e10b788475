// Package app is the nodefit program. Call [Main] from a main of your own to
// build an agent that has your probes beside the built-in ones:
//
//	func main() { app.Main(raid.Definition) }
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/version"
	"nodefit.io/nodefit/probes"
)

// exitUsage is EX_USAGE, which no Nagios status is mistaken for.
const exitUsage = 64

// An exitError ends the program with a code other than exitUsage. Main prints nothing for it if err is nil.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprint("exit status ", e.code)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

// failWith gives an error, if there is one, an exit code.
func failWith(code int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{code, err}
}

// Main runs the command line, and exits. The extra probes get their settings
// under "probes" in the config, and all else that a built-in probe gets.
//
// Call it first in main: for "run" it may start the program again, to save memory.
func Main(extra ...probes.Definition) {
	if len(os.Args) > 1 && os.Args[1] == "run" {
		shrinkRuntime()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := execute(ctx, NewCommand(extra...), os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func execute(ctx context.Context, root *cobra.Command, args []string, stdout, stderr io.Writer) int {
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if exit, isExit := errors.AsType[exitError](err); err != nil && (!isExit || exit.err != nil) {
		fmt.Fprintln(stderr, "nodefit:", err)
	}
	return ExitCode(err)
}

// ExitCode returns the code that nodefit exits with when its command returns err.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	if err != nil {
		return exitUsage
	}
	return 0
}

// NewCommand returns nodefit's command, for a program that adds commands of its
// own. That program then does what [Main] would: it ends the command's context
// on a signal, prints the error, and exits with [ExitCode].
func NewCommand(extra ...probes.Definition) *cobra.Command {
	loader := config.Loader{Extra: extra}
	root := &cobra.Command{
		Use:   "nodefit",
		Short: "Probe a Kubernetes node and publish what it is fit for",
		Long: `nodefit probes a node's hardware and readiness, and publishes the verdict as
Node conditions, readiness-gate taints and feature labels.

Start with "nodefit check", which judges this machine and changes nothing.`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(
		runCommand(loader),
		checkCommand(loader),
		burnCommand(loader),
		readTestCommand(),
		inventoryCommand(loader),
		historyCommand(),
		captureCommand(loader),
		configCommand(loader),
		versionCommand(),
	)
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "nodefit %s %s %s/%s\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
