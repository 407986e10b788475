// Package deadagents turns a dead agent's healthy conditions Unknown. That is
// called marking its node.
//
// Each node has two timers, and is marked when either runs out. One runs while
// the node has no ready agent's pod. The other runs from the last heartbeat.
//
//	         no ready pod              its time is up
//	stopped ─────────────▶ running ──────────────────▶ spent
//	   ▲                    │   ▲    (mark the node)     │
//	   └────────────────────┘   └────────────────────────┘
//	       a pod is ready         a pod or a container has
//	     (also from spent)        come or gone
//
// A spent timer marks nothing more until there is news. So an agent that is
// alive after all puts its conditions back once, and they stay. For the
// heartbeat's timer, the news is a new heartbeat.
//
// A timer counts from when the controller saw the change, because a node's clock
// may be wrong. A new leader has seen nothing, and goes by the objects' own times.
package deadagents
