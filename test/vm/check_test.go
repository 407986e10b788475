//go:build vm

package vm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const configPath = "/nodefit.yaml"

// configure replaces the config that nodefit runs with in the guest. It has the newest rules.
func (g *guest) configure(t *testing.T, config string) {
	t.Helper()
	g.write(t, configPath, "ruleset: latest\n"+config)
}

// A report is what "nodefit check -o json" prints.
type report struct {
	Probes []struct {
		Name, Status string
		Findings     []struct{ Reason, Severity, Subject, Message string }
	}
}

// verdicts puts each probe's result in a line such as "warn: BondMemberDown bond0/eth1",
// without the findings that are only information.
func (r report) verdicts() map[string]string {
	verdicts := map[string]string{}
	for _, p := range r.Probes {
		var findings []string
		for _, f := range p.Findings {
			if f.Severity != "info" {
				findings = append(findings, f.Reason+" "+f.Subject)
			}
		}
		slices.Sort(findings)
		verdicts[p.Name] = strings.TrimSuffix(p.Status+": "+strings.Join(findings, ", "), ": ")
	}
	return verdicts
}

// check runs "nodefit check" in the guest.
func (g *guest) check(t *testing.T, flags string) (r report, text string) {
	t.Helper()
	text, stderr, _ := g.try(t, "nodefit check -o json --config "+configPath+" "+flags)
	require.NoError(t, json.Unmarshal([]byte(text), &r), "%s%s", text, stderr)
	return r, text
}

// expect waits until a probe gives one of the verdicts.
func (g *guest) expect(t *testing.T, probe string, verdicts ...string) {
	t.Helper()
	poll(t, func() error {
		r, text := g.check(t, "--probe "+probe)
		if got := r.verdicts()[probe]; !slices.Contains(verdicts, got) {
			return fmt.Errorf("%s says %q, want %q:\n%s", probe, got, verdicts, text)
		}
		return nil
	})
}

// expectFailing waits until a probe's failing findings are just those given, whatever it warns of.
func (g *guest) expectFailing(t *testing.T, probe string, want ...string) {
	t.Helper()
	poll(t, func() error {
		r, text := g.check(t, "--probe "+probe)
		var got []string
		for _, f := range r.Probes[0].Findings {
			if f.Severity == "fail" {
				got = append(got, f.Reason+" "+f.Subject)
			}
		}
		if !slices.Equal(got, want) || r.Probes[0].Status == "unknown" {
			return fmt.Errorf("%s fails for %q, want %q:\n%s", probe, got, want, text)
		}
		return nil
	})
}
