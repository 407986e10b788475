package app

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes"
)

const standardOutput = "-"

type captureFlags struct {
	probeFlags
	output string
}

func captureCommand(loader config.Loader) *cobra.Command {
	flags := captureFlags{probeFlags: probeFlags{loader: loader}}
	cmd := &cobra.Command{
		Use:   "capture [FILE]",
		Short: "Save what the probes read, for --replay",
		Long: `Capture runs every probe once and saves what they read in one archive, on which
"nodefit check --replay" gives the same report on any machine. Run it as root to
include the kernel log and the drives. FILE may be "-" for standard output.

The archive holds no keys or tokens. It does hold serial numbers, addresses and
the kernel's log: it is a tar.gz, so look inside before you share it.`,
		Example: `  sudo nodefit capture node-17.tar.gz
  nodefit check --replay node-17.tar.gz`,
		Args: cobra.MaximumNArgs(1),
		RunE: flags.run,
	}
	flags.register(cmd)
	cmd.Flags().StringVarP(&flags.output, "output", "o", "", "the `file` to write, instead of FILE (default nodefit-TIME.tar.gz)")
	return cmd
}

func (f *captureFlags) run(cmd *cobra.Command, args []string) error {
	file := cmp.Or(f.output, time.Now().UTC().Format("nodefit-20060102T150405Z.tar.gz"))
	if len(args) > 0 {
		if f.output != "" {
			return errors.New("name the file once: as FILE or with --output")
		}
		file = args[0]
	}
	if out, ok := cmd.OutOrStdout().(*os.File); ok && file == standardOutput && term.IsTerminal(int(out.Fd())) {
		return errors.New("standard output is a terminal: redirect it, or name a file")
	}
	cfg, err := f.loadConfig()
	if err != nil {
		return err
	}
	h, err := f.openHost()
	if err != nil {
		return err
	}
	defer h.Close()
	capture := h.Capture()
	report, err := check.Run(cmd.Context(), probes.Env{Host: h, AllowExec: f.allowExec}, cfg, nil)
	// In memory first, so that a capture that fails leaves an earlier file as it was.
	var archive bytes.Buffer
	if err == nil {
		err = capture.Save(&archive)
	}
	if err != nil {
		return exitError{1, err}
	}
	if file == standardOutput {
		file = "standard output"
		_, err = cmd.OutOrStdout().Write(archive.Bytes())
	} else {
		err = os.WriteFile(file, archive.Bytes(), 0o600)
	}
	if err != nil {
		return exitError{1, err}
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %d KiB to %s. The host's status is %s.\n", (archive.Len()+1023)/1024, file, report.Status())
	return nil
}
