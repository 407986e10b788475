package preview

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/words"
)

// maxRows is how many rows a table has, unless the output is wide.
const maxRows = 20

// Print leaves out the tables that would be empty.
func (r *Report) Print(s *screen.Screen, wide bool) {
	s.Line("Under this file, with ruleset %d:", r.Ruleset)
	for _, table := range [][][]string{
		r.poolTable(), r.failureTable("NEWLY FAILING", true, wide), r.failureTable("ALREADY FAILING", false, wide), r.untoldTable(),
	} {
		rows := len(table) - 1
		if rows == 0 {
			continue
		}
		s.Line("")
		if wide || rows <= maxRows {
			s.Table(table)
			continue
		}
		s.Table(table[:1+maxRows])
		s.Line("and %s; -o wide shows them all", words.Count(rows-maxRows, "more row"))
	}
}

func (p *Pool) title() string { return cmp.Or(p.Name, "(none)") }

func (r *Report) poolTable() [][]string {
	table := [][]string{{"POOL", "NODES", "NEWLY FAILING", "ALREADY FAILING", "RECOVERING", "REFUSING", "NOT ALL TOLD"}}
	for _, p := range r.Pools {
		row := []string{p.title()}
		for _, count := range []int{p.Nodes, len(p.NewlyFailing), len(p.AlreadyFailing), len(p.Recovering), len(p.Refusing), p.WithUntold} {
			row = append(row, strconv.Itoa(count))
		}
		table = append(table, row)
	}
	return table
}

func (r *Report) failureTable(heading string, isNew, wide bool) [][]string {
	table := [][]string{{"POOL", heading, "PROBE", "GATES", "EFFECT", "WHY"}}
	for _, p := range r.Pools {
		for _, f := range p.Failures {
			if f.New == isNew {
				table = append(table, []string{p.title(), words.Names(f.Nodes, wide), f.Probe, strings.Join(f.Gates, ","), string(f.Effect), f.Reason + ": " + f.Why})
			}
		}
	}
	return table
}

func (r *Report) untoldTable() [][]string {
	table := [][]string{{"POOL", "NODES", "CANNOT TELL", "WHY"}}
	for _, p := range r.Pools {
		for _, u := range p.Untold {
			nodes := strings.Join(u.Examples, ", ")
			if more := u.Count - len(u.Examples); more > 0 {
				nodes += fmt.Sprintf(" and %d more", more)
			}
			table = append(table, []string{p.title(), nodes, u.What, u.Why})
		}
	}
	return table
}
