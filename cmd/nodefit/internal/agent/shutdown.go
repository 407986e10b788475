package agent

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/verdict"
)

const (
	// maxDelay is the longest that we hold a shutdown up. logind allows 5s, unless the kubelet has raised that.
	maxDelay            = 4 * time.Second
	writtenPollInterval = 20 * time.Millisecond
)

// shutdownSignals holds two of the signs of a shutdown. The third, from the kubelet, is
// verdict.Node.ShutdownOf, which the engine reads itself.
type shutdownSignals struct {
	// logind carries logind's answers, and logindShuttingDown is the latest.
	logind             chan bool
	logindShuttingDown bool
	// stopLogind is nil unless logind is being followed.
	stopLogind func()

	// announced is the Node's GracefulNodeShutdownInProgress condition. That names no boot and
	// may be left over from the previous one, so it counts only after this loop has seen it
	// not True, which sets seenClear.
	announced, seenClear bool
}

func (s *shutdownSignals) goingDown() bool { return s.logindShuttingDown || s.announced && s.seenClear }

func (s *shutdownSignals) observeNode(node verdict.Node) {
	s.announced = node.Conditions[string(corev1.NodeGracefulNodeShutdownInProgress)].Status == verdict.StatusTrue
	s.seenClear = s.seenClear || !s.announced
}

// followLogind starts or stops watching logind. An agent that holds no taints has no reason to
// delay a shutdown.
func (l *loop) followLogind(wanted bool) {
	signals := &l.shutdown
	switch following := signals.stopLogind != nil; {
	case following && !wanted:
		signals.stopLogind()
		signals.logind, signals.stopLogind = nil, nil
		signals.logindShuttingDown = false
	case wanted && !following && !l.Host.Replayed():
		updates := make(chan bool)
		watcher := &logindWatcher{host: l.Host, onAnswer: func(ctx context.Context, down bool) {
			select {
			case updates <- down:
			case <-ctx.Done():
			}
			if down {
				l.awaitGated(ctx)
			}
		}}
		ctx, cancel := context.WithCancel(context.Background())
		// Nothing waits for this goroutine: it ends with ctx, unless it hangs on the bus's folder.
		go watcher.run(ctx)
		signals.logind, signals.stopLogind = updates, cancel
	}
}

// awaitGated waits a little for a plan that knows of the shutdown to be on the Node.
func (a *agent) awaitGated(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxDelay)
	defer cancel()
	for {
		if plan := a.Reporter.Status().Plan; plan != nil && plan.Summary != nil && plan.Summary.ShutdownUntil != 0 {
			return
		}
		select {
		case <-time.After(writtenPollInterval):
		case <-ctx.Done():
			return
		}
	}
}
