// Package nudge lets a probe's ReadLog ask for an early check.
package nudge

import (
	"context"
	"sync/atomic"
)

// A Nudge is a [nodefit.io/nodefit/probes.Watcher] whose events are calls to Wake. The zero value is ready for use.
type Nudge struct {
	wake atomic.Pointer[func()]
}

// Watch passes each Wake on until ctx ends.
func (n *Nudge) Watch(ctx context.Context, wake func()) {
	n.wake.Store(&wake)
	<-ctx.Done()
	n.wake.CompareAndSwap(&wake, nil)
}

// Wake asks for a check, if anything is watching.
func (n *Nudge) Wake() {
	if wake := n.wake.Load(); wake != nil {
		(*wake)()
	}
}
