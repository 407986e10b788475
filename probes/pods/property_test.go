package pods

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A workday puts a node through random, ordinary events.
type workday struct {
	*node
	random  *rand.Rand
	pods    int
	running []pod
}

func (w *workday) newPod(workload string) pod {
	w.pods++
	return pod(fmt.Sprintf("%s-%d", workload, w.pods))
}

func (w *workday) anyPod() pod { return w.newPod(fmt.Sprintf("team%d/app", w.random.IntN(20))) }

// anyEvent is one that needs no new sandbox with a network.
func (w *workday) anyEvent() {
	switch w.random.IntN(6) {
	case 0:
		w.admit(w.anyPod()) // its volume never mounts
	case 1:
		w.start(hostNetwork, w.anyPod())
	case 2:
		w.ask(w.newPod([]string{"bad/app", "worse/app", "worse/app-helper"}[w.random.IntN(3)]))
	case 3:
		if len(w.running) > 0 {
			i := w.random.IntN(len(w.running))
			[]func(...pod){w.finish, w.delete, w.stopSandboxes}[w.random.IntN(3)](w.running[i])
			w.running = slices.Delete(w.running, i, i+1)
		}
	case 4:
		w.Restart()
	case 5:
		time.Sleep(time.Duration(w.random.Int64N(int64(2 * stuckAfter))))
	}
}

// startAny starts a pod, whose image may be bad.
func (w *workday) startAny() {
	p := w.anyPod()
	w.ask(p)
	if w.random.IntN(3) == 0 {
		w.addSandbox(p, ownNetwork, true)
		return
	}
	w.run(ownNetwork, p)
	w.running = append(w.running, p)
}

func TestOnlyABrokenNodeFails(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onNode(t, "", func(t *testing.T, n *node) {
				w := workday{node: n, random: rand.New(rand.NewPCG(seed, 0))}
				for range 2 {
					for range 20 {
						if w.random.IntN(4) == 0 {
							w.startAny()
						} else {
							w.anyEvent()
						}
						require.NotEqual(t, failing, w.verdict(), "the node is healthy, with two bad applications")
					}

					victims := []pod{w.newPod("a/web"), w.newPod("a/db"), w.newPod("b/web")}
					for _, p := range victims {
						w.ask(p)
						if w.random.IntN(2) == 0 {
							w.addSandbox(p, ownNetwork, false)
						}
						w.anyEvent()
					}
					time.Sleep(stuckAfter)
					for range 5 {
						require.Equal(t, failing, w.verdict(), "its network is broken")
						w.anyEvent()
					}

					w.run(ownNetwork, victims[w.random.IntN(len(victims))])
					assert.Equal(t, ownFault, w.verdict(), "it is mended, and one of the pods has tried again")
				}
			})
		})
	}
}
