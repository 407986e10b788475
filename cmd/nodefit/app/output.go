package app

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

var formats = []string{"table", "json", "yaml"}

// An outputFormat is the value of --output.
type outputFormat string

func (f *outputFormat) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP((*string)(f), "output", "o", "table", "`format`: table, json or yaml")
	must(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
}

func (f outputFormat) validate() error {
	if !slices.Contains(formats, string(f)) {
		return fmt.Errorf("--output %q: use one of %s", f, strings.Join(formats, ", "))
	}
	return nil
}

// printAs prints a report, whose text must have been cleaned.
func printAs[T any](w io.Writer, format outputFormat, report T, table func() string) error {
	var out []byte
	var err error
	switch format {
	case "json":
		out, err = json.MarshalIndent(report, "", "  ")
		out = append(out, '\n')
	case "yaml":
		out, err = yaml.Marshal(report)
	default:
		out = []byte(table())
	}
	if err != nil {
		return err
	}
	_, err = w.Write(out)
	return err
}

// table aligns rows in columns, with a dash for an empty cell.
func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(cell, "-")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	columns.Flush()
	return text.String()
}
