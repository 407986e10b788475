package app

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/internal/bounded"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testoutput"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes/host"
)

func readTestCommand() *cobra.Command {
	var (
		input  string
		format outputFormat
	)
	cmd := &cobra.Command{
		Use:   "read-test --format FORMAT [FILE]",
		Short: "Read the output of DCGM's diagnostic or of nccl-tests",
		Long: `Read-test turns what another program's test has printed into findings and
figures, as the controller does for an acceptance test. With no FILE it reads
standard input.

It exits as "nodefit check" does: 0 ok, 1 warn, 2 fail, 3 unknown. Output that is
cut short or not understood is unknown. Bad usage exits 64.`,
		Example: `  dcgmi diag --run 2 --json | nodefit read-test --format dcgmi
  nodefit read-test --format nccl all_reduce.log -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var from testoutput.Format
			if err := errors.Join(from.UnmarshalText([]byte(input)), format.validate()); err != nil {
				return err
			}
			// The program catches signals, and a read from a pipe or a terminal would not notice one.
			output, err := new(host.Call[[]byte]).Do(cmd.Context(), func() ([]byte, error) { return readOutput(cmd.InOrStdin(), args) })
			if cause := context.Cause(cmd.Context()); cause != nil {
				return exitError{nagiosCodes[nodeapi.Unknown], cause}
			}
			if err != nil {
				return err
			}
			return printTests(cmd, format, testreport.New(testoutput.Read(from, output)...))
		},
	}
	cmd.Flags().StringVar(&input, "format", "", fmt.Sprint("`name` of the output's format, one of ", testoutput.Formats()))
	must(cmd.MarkFlagRequired("format"))
	format.register(cmd)
	return cmd
}

// readOutput takes one byte more than the limit, so that too much can be told from just enough.
func readOutput(stdin io.Reader, args []string) ([]byte, error) {
	if len(args) == 0 || args[0] == "-" {
		return io.ReadAll(io.LimitReader(stdin, testoutput.MaxBytes+1))
	}
	return bounded.ReadFile(args[0], testoutput.MaxBytes)
}
