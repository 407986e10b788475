package lookup

import (
	"context"
	"time"

	"nodefit.io/nodefit/probes/host"
)

// identityMaxAge bounds how long a change that nothing announces, such as new firmware, goes unseen.
const identityMaxAge = time.Hour

// An Identity keeps what a probe has read of its parts: slots, serial numbers and firmware. Those
// seldom change and can be slow to read, and must never cost a check its verdict. The zero value is
// ready for use. Only one goroutine at a time may use it.
type Identity[T any] struct {
	call host.Call[T]
	// key and readAt belong to the latest read that was started.
	key    string
	readAt time.Duration
	value  T
	known  bool
}

// Get returns what read does. It calls it again only when key, which stands for the set of
// devices, has changed, and once an hour. ok is false if it has waited [Limit] in vain.
func (c *Identity[T]) Get(ctx context.Context, h *host.Host, key string, read func() T) (value T, ok bool) {
	c.collect()
	if now := h.Uptime(); c.call.Idle() && (!c.known || key != c.key || now-c.readAt > identityMaxAge) {
		c.key, c.readAt, c.known = key, now, false
		c.call.Start(func() (T, error) { return read(), nil }, nil)
		ctx, cancel := context.WithTimeout(ctx, Limit)
		defer cancel()
		_ = c.call.Wait(ctx) // a late answer counts at the next check
		c.collect()
	}
	return c.value, c.known && key == c.key
}

func (c *Identity[T]) collect() {
	if answer, ok := c.call.Collect(); ok {
		c.value, c.known = answer.Value, answer.Err == nil
	}
}
