package testoutput

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// An ncclRun has the facts of one run of one program.
type ncclRun struct {
	number     int // its place in the log
	stage      ncclStage
	collective string // such as "all_reduce", if the release prints it
	ranks      []ncclRank
	table      ncclTable

	largest    []ncclRow // for each kind of data, the row of the largest size
	isChecked  bool
	firstWrong *ncclRow

	saysRight, saysWrong bool   // what its count of errors says
	lowAverage           string // the average bandwidth, if that is below NCCL_TESTS_MIN_BW
	isFinished           bool

	// These are lines to quote.
	fault, failure, lastWarning, lastLine string
}

// An ncclRank is one GPU in a run.
type ncclRank struct{ group, host, model string }

// maxKindsOfData is more than all of NCCL's types with all of its operations.
const maxKindsOfData = 128

func (r *ncclRun) addRow(row ncclRow) {
	if row.hasWrong && r.firstWrong == nil {
		r.firstWrong = &row
	}
	if !row.isWhole || row.bytes == 0 {
		return
	}
	r.isChecked = r.isChecked || row.isChecked
	i := slices.IndexFunc(r.largest, func(old ncclRow) bool { return old.data == row.data })
	switch {
	case i >= 0 && row.bytes > r.largest[i].bytes:
		r.largest[i] = row
	case i < 0 && len(r.largest) < maxKindsOfData:
		r.largest = append(r.largest, row)
	}
}

func (r *ncclRun) judge(out *outcome) {
	// Every GPU takes part in a collective, so an error in one shows in all. None is named.
	part := nodeapi.Part{Kind: gpuKind, Model: strings.Join(r.distinct(func(rank ncclRank) string { return rank.model }), " and ")}
	add := func(reason testreport.Reason, message string, args ...any) {
		out.add(reason.On(allGPUs, "%s: %s", r.title(), fmt.Sprintf(message, args...)).About(part))
	}

	switch {
	case r.firstWrong != nil:
		add(testreport.WrongValues, "wrong values, first with %d bytes of %s", r.firstWrong.bytes, r.firstWrong.data)
	case r.saysWrong:
		add(testreport.WrongValues, "values were out of bounds")
	}
	if r.lowAverage != "" {
		add(slowCollective, "the average bus bandwidth of %s GB/s is below NCCL_TESTS_MIN_BW", r.lowAverage)
	}

	switch {
	case r.fault != "":
		add(testreport.ErrorUnderLoad, "%s", r.fault)
	case r.failure != "" && r.lastWarning != "":
		add(testreport.CouldNotTest, "%s; NCCL's last warning is: %s", r.failure, r.lastWarning)
	case r.failure != "":
		add(testreport.CouldNotTest, "%s", r.failure)
	case r.stage == 0:
		out.couldNotTest("the output has no run of nccl-tests; the last line is: %s", cmp.Or(r.lastLine, noWords))
	case !r.isFinished || !r.saysRight && !r.saysWrong:
		add(testreport.CouldNotTest, "the output is cut short; the last line is: %s", r.lastLine)
	case len(r.largest) == 0:
		add(testreport.CouldNotTest, "the output has no row of results that is understood")
	default:
		if !r.isChecked {
			add(testreport.CouldNotTest, "the values were not checked; run it with --check 1")
		}
		if len(r.ranks) == 1 {
			add(testreport.TestNote, "only one GPU took part, so no link was tested")
		}
		r.measure(out, part)
	}
}

// slowCollective is SlowLink where no single GPU can be named.
var slowCollective = func() testreport.Reason {
	reason := testreport.SlowLink
	reason.Remedy = `Find the slow link with "nodefit burn --test gpu" or "dcgmi diag". For several hosts, check the network too.`
	return reason
}()

func (r *ncclRun) measure(out *outcome, part nodeapi.Part) {
	if part.Model == "" {
		return // there is nothing to compare it with
	}
	title := r.title()
	for _, row := range r.largest {
		out.measure(testreport.Figure{
			Name: "nccl-bus-bandwidth", Subject: allGPUs, Part: part,
			Model: fmt.Sprintf("%s, %s, %s, %d bytes", part.Model, title, row.data, row.bytes),
			Value: row.busBandwidth, Unit: "GB/s",
			// Without its name, it might be compared with another collective.
			WarnOnly: r.collective == "",
		})
	}
}

// title says what ran, as in "all_reduce with 16 ranks on 2 hosts".
func (r *ncclRun) title() string {
	title := cmp.Or(r.collective, fmt.Sprint("run ", r.number))
	if len(r.ranks) > 1 {
		title += fmt.Sprintf(" with %d ranks", len(r.ranks))
	}
	if groups := r.distinct(func(rank ncclRank) string { return rank.group }); len(groups) > 1 {
		title += fmt.Sprintf(" in %d groups", len(groups))
	}
	if hosts := r.distinct(func(rank ncclRank) string { return rank.host }); len(hosts) > 1 {
		title += fmt.Sprintf(" on %d hosts", len(hosts))
	}
	return title
}

// distinct returns the values that the ranks have in one field, sorted.
func (r *ncclRun) distinct(field func(ncclRank) string) []string {
	var values []string
	for _, rank := range r.ranks {
		values = append(values, field(rank))
	}
	slices.Sort(values)
	return slices.Compact(values)
}
