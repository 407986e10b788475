package repair

import (
	"maps"
	"time"
)

// A memo keeps the controller from saying or trying the same thing in every round. Losing it costs one repeat.
type memo struct {
	// said is the last Event about the node's wait.
	said string
	// seen is when this process first saw the fault. The node's own clock may be wrong.
	seen time.Time
	// hindrance is what the last try at a start found in the way.
	hindrance     string
	start, ticket backoff
}

func (r *reconciler) memo(node string) *memo {
	if r.memos[node] == nil {
		r.memos[node] = &memo{seen: time.Now()}
	}
	return r.memos[node]
}

func (r *reconciler) forgetAllBut(nodes []nodeView) {
	keep := map[string]bool{}
	for _, v := range nodes {
		keep[v.Name] = true
	}
	maps.DeleteFunc(r.memos, func(node string, _ *memo) bool { return !keep[node] })
}

const (
	firstBackoff = 2 * time.Second
	lastBackoff  = 2 * time.Minute
)

// A backoff doubles the pause after each try that has not worked.
type backoff struct {
	pause time.Duration
	next  time.Time
}

func (b *backoff) isOver() bool { return !time.Now().Before(b.next) }

func (b *backoff) extend() {
	b.pause = min(max(2*b.pause, firstBackoff), lastBackoff)
	b.next = time.Now().Add(b.pause)
}
