// Printreasons prints, as JSON, each built-in probe's reasons and what decides
// whether they taint a node.
//
// It is also compiled inside the first release, so it uses only what that exports.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/custom"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "printreasons:", err)
		os.Exit(1)
	}
}

func run() error {
	file, err := config.Parse(nil)
	if err != nil {
		return err
	}
	c, err := file.For(nil)
	if err != nil {
		return err
	}
	all := map[string]map[string]string{"custom": describe(custom.Reasons)}
	for _, p := range c.Probes {
		all[p.Name] = describe(p.Reasons)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", " ")
	return encoder.Encode(all)
}

func describe(reasons []*probes.Reason) map[string]string {
	byName := map[string]string{}
	for _, r := range reasons {
		byName[r.Name] = fmt.Sprintf("%s certain=%t clears=%d quiet=%v", r.Severity, r.Certain, r.Clears, r.Quiet)
	}
	return byName
}
