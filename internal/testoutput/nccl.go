package testoutput

import (
	"strconv"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// An ncclStage is one of the lines that a run prints once, in this order. Older releases leave
// out the first two.
type ncclStage int

const (
	ncclVersion  ncclStage = iota + 1 // # nccl-tests version 2.17.6 ...
	ncclName                          // # Collective test starting: all_reduce_perf
	ncclSettings                      // # nThread 1 nGpus 8 ..., and then a line for each rank
	ncclHeading                       // # size count type ..., and then a row for each size
	ncclErrors                        // # Out of bounds values : 0 OK
	ncclAverage                       // # Avg bus bandwidth : 471.3
)

var (
	// launcherLabel is what mpirun --tag-output, mpiexec -l and srun -l put before each line.
	launcherLabel = compileOnUse(`^\s*(?:\S*<std(?:out|err)>:|\[\d+\] |\d+: )`)
	// ncclDebug is the start of a message of NCCL_DEBUG, just after the host's name.
	ncclDebug    = compileOnUse(`:\d+:\d+ \[\d+\] (?:\S+ )*?NCCL (INFO|WARN|TRACE) (.*)`)
	ncclFailure  = compileOnUse(`Test (?:CUDA |NCCL )?failure|Test timeout|^(?:Cuda|NCCL) failure`)
	ncclRankLine = compileOnUse(`^Rank +(\d+) (?:Group +(\d+) )?(?:Pid +\d+ )?on +(\S+) device +\d+ \[\S+\] *(.*)`)
	ncclFooter   = compileOnUse(`^(Out of bounds values|Avg bus bandwidth) *: *(\S+) *(\w*)`)
)

// An ncclReader splits a log into runs, and judges each when the next begins.
type ncclReader struct {
	out outcome
	run ncclRun
	// rowStart is the part of a row that was printed before a debug message interrupted it.
	rowStart string
}

func readNCCL(log string) testreport.Test {
	r := ncclReader{out: outcome{name: string(NCCL)}, run: ncclRun{number: 1}}
	for line := range strings.Lines(log) {
		r.readLine(line)
	}
	r.run.judge(&r.out)
	return r.out.test()
}

func (r *ncclReader) readLine(line string) {
	isWhole := strings.HasSuffix(line, "\n")
	line = strings.TrimSpace(line[len(launcherLabel().FindString(line)):])
	if (strings.Contains(line, "failure") || strings.Contains(line, "NCCL WARN")) && cudaFault().MatchString(line) {
		r.run.fault = line
	}
	if r.readDebug(line) {
		return
	}
	line = strings.TrimLeft(line, "# \t")
	switch {
	case strings.HasPrefix(line, "nccl-tests version"):
		r.reach(ncclVersion)
	case strings.HasPrefix(line, "Collective test starting:"):
		r.reach(ncclName)
		_, name, _ := strings.Cut(line, ":")
		r.run.collective = strings.TrimSuffix(nodeapi.CleanName(name), "_perf")
	case strings.HasPrefix(line, "nThread "):
		r.reach(ncclSettings)
	case strings.HasPrefix(line, "Rank "):
		r.readRank(line)
	case strings.Contains(line, " algbw ") && strings.Contains(line, " busbw "):
		r.reach(ncclHeading)
		r.run.table = parseNCCLHeading(line)
	case ncclFooter().MatchString(line):
		r.readFooter(ncclFooter().FindStringSubmatch(line), isWhole)
	case ncclFailure().MatchString(line):
		if r.run.failure == "" { // the later ones are its consequences
			r.run.failure = line
		}
		r.readRow(line) // the message follows the part of a row that was printed
	default:
		r.readRow(line)
	}
	if saysSomething(line) {
		r.run.lastLine = line
	}
}

// reach moves on to a stage. One that the run has passed already belongs to a new run.
func (r *ncclReader) reach(stage ncclStage) {
	if stage <= r.run.stage {
		r.run.judge(&r.out)
		r.run = ncclRun{number: r.run.number + 1}
	}
	r.run.stage, r.rowStart = stage, ""
}

func (r *ncclReader) readRank(line string) {
	match := ncclRankLine().FindStringSubmatch(line)
	if match == nil {
		return
	}
	if match[1] != strconv.Itoa(len(r.run.ranks)) {
		r.run.ranks = nil // some are missing, and the rest would describe another machine
		return
	}
	r.run.ranks = append(r.run.ranks, ncclRank{group: match[2], host: match[3], model: match[4]})
}

// readDebug reports whether the line ends in a debug message.
func (r *ncclReader) readDebug(line string) bool {
	if !strings.Contains(line, " NCCL ") {
		return false
	}
	at := ncclDebug().FindStringSubmatchIndex(line)
	if at == nil {
		return false
	}
	if level := line[at[2]:at[3]]; level == "WARN" {
		r.run.lastWarning = line[at[4]:at[5]]
	}
	// Rank 0 prints the rows, and no space parts its host's name from an unfinished one.
	if len(r.run.ranks) > 0 {
		if start, ok := strings.CutSuffix(line[:at[0]], r.run.ranks[0].host); ok && start != "" {
			r.rowStart = nodeapi.Cut(r.rowStart+" "+start, nodeapi.MaxMessage)
		}
	}
	return true
}

func (r *ncclReader) readRow(line string) {
	if r.run.stage != ncclHeading {
		return
	}
	row, ok := r.run.table.parseRow(line)
	if !ok && r.rowStart != "" {
		row, ok = r.run.table.parseRow(r.rowStart + " " + line)
		ok = ok && row.isWhole
	}
	if ok {
		r.run.addRow(row)
		r.rowStart = ""
	}
}

func (r *ncclReader) readFooter(match []string, isWhole bool) {
	label, value, verdict := match[1], match[2], match[3]
	if label == "Out of bounds values" {
		r.reach(ncclErrors)
		count, _ := strconv.Atoi(value)
		r.run.saysWrong = count > 0 || verdict == "FAILED"
		r.run.saysRight = value == "0" && verdict == "OK"
		return
	}
	r.reach(ncclAverage)
	r.run.isFinished = isWhole // or else the verdict may be missing from its end
	if verdict == "FAILED" {
		r.run.lowAverage = value
	}
}
