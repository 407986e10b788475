package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/cudatask"
)

// eightGPUs has two NUMA nodes, each with two PCIe switches, each with two GPUs. They are called 0 to 7.
func eightGPUs() (m machine) {
	for i := range 8 {
		m.gpus = append(m.gpus, target{address: strconv.Itoa(i), slot: slot{
			path: []string{fmt.Sprint("root", i/4), fmt.Sprint("switch", i/2), fmt.Sprint("port", i)}, numaNode: new(i / 4),
		}})
	}
	return m
}

// measuredTwice returns two like results of a task.
func measuredTwice(task cudatask.Task, route cudatask.Route, rates ...float64) []result {
	return slices.Repeat([]result{{task: task, route: &route, rates: rates}}, 2)
}

func TestPeerCopiesAreJudgedByTheirRoute(t *testing.T) {
	type link func(from, to int) (gigabytes float64, nvlink bool)
	pcie := func(from, to int) (float64, bool) {
		switch {
		case from/2 == to/2:
			return 26, false
		case from/4 == to/4:
			return 15, false
		}
		return 6, false
	}
	bridged := func(from, to int) (float64, bool) {
		if from/2 == to/2 {
			return 260, true
		}
		return pcie(from, to)
	}
	nvswitch := func(int, int) (float64, bool) { return 370, true }
	// Each GPU has one link to some peers, two to others, and none to the rest.
	mesh := func(from, to int) (float64, bool) {
		return map[int]float64{1: 24, 2: 24, 3: 48, 4: 48}[from^to], true
	}
	halve := func(l link, where func(from, to int) bool) link {
		return func(from, to int) (float64, bool) {
			rate, nvlink := l(from, to)
			if where(from, to) {
				rate /= 2
			}
			return rate, nvlink
		}
	}
	touching := func(gpus ...int) func(int, int) bool {
		return func(from, to int) bool { return slices.Contains(gpus, from) || slices.Contains(gpus, to) }
	}

	for name, c := range map[string]struct {
		link link
		want []string
	}{
		"PCIe":                          {pcie, nil},
		"NVLink bridges among PCIe":     {bridged, nil},
		"a mesh with links of two ways": {mesh, nil},
		"one GPU on an NVSwitch":        {halve(nvswitch, touching(5)), []string{"fail SlowLink 5: copies to all other GPUs ran at 185 GB/s"}},
		"two GPUs on an NVSwitch":       {halve(nvswitch, touching(2, 5)), []string{"fail SlowLink 2:", "fail SlowLink 5:"}},
		"one bridge": {
			halve(bridged, func(from, to int) bool { return from/2 == 1 && to/2 == 1 }),
			[]string{"fail SlowLink 2: copies from 2 to 3 ran at 130 GB/s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := eightGPUs()
			var results []result
			for _, task := range copyTasks(m.addresses()) {
				if task.Kind != cudatask.ToPeer {
					continue
				}
				if rate, nvlink := c.link(int(task.GPU[0]-'0'), int(task.Peer[0]-'0')); rate > 0 {
					results = append(results, measuredTwice(task, cudatask.Route{NVLink: nvlink}, rate*1e9)...)
				}
			}
			assertFindings(t, judgeSpeeds(m, speedsOf(m, results)), c.want...)
		})
	}
}

func TestAGPUIsJudgedByTheMedianOfTheOthers(t *testing.T) {
	for name, c := range map[string]struct {
		rates []float64
		want  []string
	}{
		"alone":               {[]float64{1}, nil},
		"the usual spread":    {[]float64{100, 90, 97, 103}, nil},
		"one that is faster":  {[]float64{100, 100, 150, 100}, nil},
		"somewhat slow":       {[]float64{100, 84, 100}, []string{"warn SlowPart 1:"}},
		"two slow among five": {[]float64{69, 100, 40, 100, 100}, []string{"fail SlowPart 0:", "fail SlowPart 2:"}},
		"half of them":        {[]float64{50, 50, 100, 100}, []string{"warn SlowPart 0:", "warn SlowPart 1:"}},
		"one of just two":     {[]float64{100, 10}, []string{"warn SlowPart 1:"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := eightGPUs()
			var results []result
			for i, rate := range c.rates {
				// The first launch is short and so slow, and the next is made while the GPU is cold.
				results = append(results, measuredTwice(cudatask.Task{Kind: cudatask.Tensor, GPU: strconv.Itoa(i)}, cudatask.Route{}, 0.1, 200, rate, rate, rate)...)
			}
			assertFindings(t, judgeSpeeds(m, speedsOf(m, results)), c.want...)

			once := slices.CompactFunc(results, func(a, b result) bool { return a.task == b.task })
			assert.Empty(t, judgeSpeeds(m, speedsOf(m, once)), "one measurement is not enough")
			assert.Len(t, slowTasks(speedsOf(m, once)), len(c.want))
		})
	}
}
