package cpu

import (
	"errors"
	"fmt"
	"slices"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes"
)

var errAllWrong = errors.New("all cores agree on an answer that is not the known one, which points at this build of nodefit or at an emulator, and not at a core")

// A mistake is a CPU's wrong answer to a round.
type mistake struct {
	cpu machine.CPU
	// unit is the first that it got wrong.
	unit      string
	got, want uint64
}

func compare(cpu machine.CPU, got, want answers) (_ mistake, wrong bool) {
	for i, unit := range units {
		if got[i] != want[i] {
			return mistake{cpu: cpu, unit: unit.name, got: got[i], want: want[i]}, true
		}
	}
	return mistake{}, false
}

// differing returns the CPUs whose answers are not the right ones.
func differing(cpus []machine.CPU, results []result, right answers) (mistakes []mistake) {
	for i, cpu := range cpus {
		if m, wrong := compare(cpu, results[i].answers, right); wrong {
			mistakes = append(mistakes, m)
		}
	}
	return mistakes
}

// changed returns the CPUs that gave two answers to one round.
func changed(cpus []machine.CPU, first, second []result) (mistakes []mistake) {
	for i, cpu := range cpus {
		if m, wrong := compare(cpu, first[i].answers, second[i].answers); wrong {
			mistakes = append(mistakes, m)
		}
	}
	return mistakes
}

func unanimous(results []result) bool {
	return !slices.ContainsFunc(results, func(r result) bool { return r.answers != results[0].answers })
}

// majority returns the answers that at least two cores gave, and more cores than gave any other.
// Cores vote and not threads, since the threads of a faulty core may be wrong in the same way.
func majority(cpus []machine.CPU, results []result) (right answers, found bool) {
	voters := map[answers][]machine.CPU{}
	for i, cpu := range cpus {
		voters[results[i].answers] = append(voters[results[i].answers], cpu)
	}
	most := 1
	for candidate, its := range voters {
		switch votes := machine.CountCores(its); {
		case votes > most:
			right, found, most = candidate, true, votes
		case votes == most:
			found = false
		}
	}
	return right, found
}

// wrongAnswers gathers the mistakes of a whole test, by socket, since that is what gets replaced.
type wrongAnswers struct {
	sockets []wrongSocket
	// tied are CPUs that disagreed, with no way to tell who was wrong.
	tied []machine.CPU
}

type wrongSocket struct {
	first mistake
	// witness is what the first mistake differed from.
	witness string
	cpus    []machine.CPU
}

func (w *wrongAnswers) add(mistakes []mistake, witness string) {
	for _, m := range mistakes {
		i := slices.IndexFunc(w.sockets, func(s wrongSocket) bool { return s.first.cpu.Socket == m.cpu.Socket })
		if i < 0 {
			i, w.sockets = len(w.sockets), append(w.sockets, wrongSocket{first: m, witness: witness})
		}
		if s := &w.sockets[i]; !slices.ContainsFunc(s.cpus, func(c machine.CPU) bool { return c.ID == m.cpu.ID }) {
			s.cpus = append(s.cpus, m.cpu)
		}
	}
}

func (w *wrongAnswers) addTie(cpus []machine.CPU) { w.tied = cpus }

func (w *wrongAnswers) findings() (findings []testreport.Finding) {
	for _, s := range w.sockets {
		m := s.first
		message := fmt.Sprintf("its answer in %s differs from %s: %#x against %#x", m.unit, s.witness, m.got, m.want)
		if len(s.cpus) > 1 {
			message += fmt.Sprintf("; CPUs %s all made mistakes", machine.List(s.cpus))
		}
		findings = append(findings, testreport.WrongResult.On(m.cpu.Name(), "%s", message).About(m.cpu.Part()))
	}
	if len(findings) > 0 || len(w.tied) == 0 {
		return findings
	}
	part := w.tied[0].Part()
	if slices.ContainsFunc(w.tied, func(c machine.CPU) bool { return c.Part() != part }) {
		part = nodeapi.Part{Kind: probes.PartCPU}
	}
	tie := testreport.WrongResult.On("cpus", "CPUs %s disagree on the same inputs, and there are too few to tell which is wrong", machine.List(w.tied))
	return []testreport.Finding{tie.About(part)}
}
