package agent

import (
	"net"
	"slices"
	"sync"
	"time"
)

const (
	maxConnections = 128
	// leastLife is how long a connection is safe from newer ones, so that its request is read
	// even while others flood in.
	leastLife = 50 * time.Millisecond
)

// An evictingListener keeps at most maxConnections open, and closes the oldest to make room. If
// it made new ones wait instead, clients that never finish could keep the kubelet's liveness
// check out, and get a healthy agent killed.
type evictingListener struct {
	net.Listener
	mu sync.Mutex
	// open has the oldest connection first.
	open []*listedConn
}

type listedConn struct {
	net.Conn
	listener *evictingListener
	accepted time.Time
}

func (l *evictingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if oldest := l.oldestIfFull(); oldest != nil {
		time.Sleep(leastLife - time.Since(oldest.accepted))
		oldest.Close()
	}
	listed := &listedConn{Conn: conn, listener: l, accepted: time.Now()}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, listed)
	return listed, nil
}

func (l *evictingListener) oldestIfFull() *listedConn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) < maxConnections {
		return nil
	}
	return l.open[0]
}

func (c *listedConn) Close() error {
	c.listener.mu.Lock()
	c.listener.open = slices.DeleteFunc(c.listener.open, func(other *listedConn) bool { return other == c })
	c.listener.mu.Unlock()
	return c.Conn.Close()
}
