package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

const scrapeInterval = 30 * time.Second

// An idler is a program on a healthy node, where nothing happens.
type idler struct {
	name string
	*program
}

func (b *bench) startIdlers(t *testing.T) (idlers []idler) {
	add := func(name string, n *node, p *program, settled func(*corev1.Node) bool) {
		n.await(settled)
		p.scrape(t)
		idlers = append(idlers, idler{name, p})
	}
	addAgent := func(name string, m *machine) {
		n := b.newNode(t, nil)
		if m.flag == "--host-root" {
			m.startRegistrar(t)
			b.listDriver(t, n)
		}
		add(name, n, b.startAgent(t, n, m, enforce), healthy)
	}
	n := b.newNode(t, nil)
	add("Floor", n, b.startFloor(t, n), condition("Floor", corev1.ConditionTrue))

	crowded := hosts.SmallVM()
	crowded.CPUs, crowded.Veths = hosts.Large().CPUs, hosts.Large().Veths
	addAgent("Small VM, live", b.live(t, hosts.SmallVM()))
	addAgent("Small VM, replayed", replayed(t, hosts.SmallVM()))
	withoutChart := replayed(t, crowded)
	withoutChart.threads = crowded.CPUs
	addAgent("The same with 384 CPUs and 500 veths", withoutChart)
	addAgent("Large host, live", b.live(t, hosts.Large()))
	addAgent("Large host, replayed", replayed(t, hosts.Large()))
	addAgent("Ten times its devices, live", b.live(t, hosts.Large().Times(10)))
	addAgent("Ten times its devices, replayed", replayed(t, hosts.Large().Times(10)))

	if *npdPath != "" {
		for _, scripts := range []int{0, 3} {
			n := b.newNode(t, nil)
			p, _ := b.startNPD(t, n, scripts)
			add(fmt.Sprintf("node-problem-detector, %d scripts", scripts), n, p, condition(npdCondition, corev1.ConditionFalse))
		}
	}
	return idlers
}

// measureIdle watches all of them through one window. Memory is the most seen, just after any scrape.
func (b *bench) measureIdle(t *testing.T, idlers []idler) {
	costs := make([]struct {
		cpu                       time.Duration
		resident, anonymous, peak uint64
		series                    int
	}, len(idlers))
	began := time.Now()
	for i, p := range idlers {
		costs[i].cpu = -p.cpu(t)
	}
	for passed := time.Duration(0); passed < *window; passed += scrapeInterval {
		for i, p := range idlers {
			c := &costs[i]
			c.series = countSeries(p.scrape(t))
			resident, anonymous, peak := p.memory(t)
			c.resident, c.anonymous, c.peak = max(c.resident, resident), max(c.anonymous, anonymous), peak
		}
		time.Sleep(time.Until(began.Add(min(passed+scrapeInterval, *window))))
	}
	for i, p := range idlers {
		costs[i].cpu += p.cpu(t)
	}
	hours := time.Since(began).Hours()

	requests, err := b.Requests()
	require.NoError(t, err)
	var rows []string
	for i, p := range idlers {
		c, own := costs[i], requests.By(p.user)
		assert.NotEmpty(t, own.Writes(), "the audit log does not know %s", p.name)
		own = own.Where(func(r lab.Request) bool { return r.Time.After(began) })
		rows = append(rows, fmt.Sprintf("%s | %.1f | %.1f | %.1f | %.2f | %d | %d | %d", p.name,
			mebibytes(c.resident), mebibytes(c.anonymous), mebibytes(c.peak), c.cpu.Seconds()/hours, c.series, len(own.Writes()), len(own)))
	}
	printTable(t, fmt.Sprintf("Idle for %v | RSS, MiB | Anonymous, MiB | Peak RSS, MiB | CPU, s/h | Series | Writes | Requests", *window), rows...)
}

func countSeries(page string) (n int) {
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, "#") {
			n++
		}
	}
	return n
}
