// Package scan runs "nodefit check" once on each of some nodes, in short-lived
// pods, and sums up what it finds. It needs nothing of nodefit in the cluster.
//
// Each node gets one pod, which is bound to it with no scheduler. The pod is
// created, watched until check ends, read through its log, and deleted.
package scan

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// minSample is the fewest nodes that must all fail before a scan gives up on the rest.
const minSample = 20

// Options say which nodes to scan, and how.
type Options struct {
	Selection lookup.Selection
	// Image may be empty, for that of this release or of the installed agent.
	Image       string
	PullSecrets []string
	Namespace   string
	// NamespaceChosen is false if Namespace is only that of the kubeconfig's context.
	NamespaceChosen bool
	// Config is the text of a config file, or nil for the defaults.
	Config   []byte
	Parallel int
	// Timeout is for each node.
	Timeout time.Duration
}

// A Scan is one run over some nodes.
type Scan struct {
	Options
	client *cluster.Client
	// id tells this scan's pods from those of any other.
	id    string
	nodes []Node
	// started is by the API server's clock, since the user's may be wrong.
	started time.Time

	done, reported atomic.Int64
}

// Prepare finds the nodes and the image, and makes sure that the cluster would take the pods. It changes nothing.
func Prepare(ctx context.Context, c *cluster.Client, options Options) (*Scan, error) {
	s := &Scan{Options: options, client: c, id: utilrand.String(8)}
	if err := s.findNodes(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{s.chooseImage, s.checkRights, s.checkAdmission} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Scan) findNodes(ctx context.Context) error {
	add := func(n fleet.Node) { s.nodes = append(s.nodes, Node{Name: n.Name, Unscanned: obstacle(n)}) }
	if len(s.Selection.Names) > 0 || s.Selection.Selector != "" {
		return s.Selection.EachNode(ctx, s.client, add)
	}
	_, err := s.client.EachNode(ctx, "", func(n *corev1.Node) { add(fleet.Read(n)) })
	if err == nil && len(s.nodes) == 0 {
		return errors.New("the cluster has no nodes")
	}
	return err
}

// Progress counts the nodes that are finished, and all of them. It may be called while Run runs.
func (s *Scan) Progress() (done, total int) { return int(s.done.Load()), len(s.nodes) }

// Run scans the nodes, until all are done or ctx ends. Either way it removes its
// pods and returns a Report. The error says that some pods may be left.
func (s *Scan) Run(ctx context.Context) (*Report, error) {
	notes := s.removeLeftovers(ctx)

	var (
		running  sync.WaitGroup
		launched int
		places   = make(chan struct{}, s.Parallel)
	)
	// In random order, the first nodes are a fair sample, and no one rack pulls the image all at once.
	for _, i := range rand.Perm(len(s.nodes)) {
		node := &s.nodes[i]
		if node.Unscanned != nil {
			s.done.Add(1)
			continue
		}
		places <- struct{}{} // every pod gives its place back soon after ctx ends
		sampleFailed := func() bool { return launched >= max(s.Parallel, minSample) && s.reported.Load() == 0 }
		if sampleFailed() {
			s.awaitFirstReport(places)
		}
		switch {
		case ctx.Err() != nil:
			node.Unscanned = interrupted()
		case sampleFailed():
			node.Unscanned = notTried(launched)
		default:
			launched++
			running.Go(func() {
				s.scanNode(ctx, node, i)
				s.done.Add(1)
				<-places
			})
			continue
		}
		<-places
	}
	running.Wait()
	return s.report(notes), s.removeOwnPods(ctx)
}

// awaitFirstReport waits until some node has reported, or every pod has ended. The caller holds one of the places.
// A failure comes sooner than an image does, so the first failures alone do not show that all will fail.
func (s *Scan) awaitFirstReport(places chan struct{}) {
	held := 1
	for ; held < cap(places) && s.reported.Load() == 0; held++ {
		places <- struct{}{}
	}
	for ; held > 1; held-- {
		<-places
	}
}

func (s *Scan) pods() typedcorev1.PodInterface { return s.client.CoreV1().Pods(s.Namespace) }
