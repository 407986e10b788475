package nvme

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/source"
)

const (
	// maxPollWait is how long a check waits for SMART pages. They take milliseconds.
	maxPollWait = 5 * time.Second
	// hungAfter is how long a request may go unanswered before the drive counts as
	// hung and not just slow. The kernel's own timeout is 60s.
	hungAfter = 20 * time.Second
)

// health is what is known of one drive's SMART page.
type health struct {
	// page is nil unless the drive answered in this check.
	page *smart
	// waiting is the age of a request that is still unanswered.
	waiting time.Duration
	err     error
}

// broken is err if asking for the page failed in the kernel. A refusal by the drive itself does
// not count, because a healthy virtual drive may have no such page.
func (h health) broken() error {
	if _, inKernel := errors.AsType[unix.Errno](h.err); inKernel {
		return source.Broken(h.err)
	}
	return nil
}

// A poller asks all drives for their pages at once. A request cannot be
// cancelled, so a drive is not asked again until it has answered: a hung one
// holds one goroutine, until the kernel times the request out.
type poller struct {
	read   func(controller string) (smart, error)
	drives map[driveID]*host.Call[smart]
}

// A driveID includes the serial number, so that nothing passes to a replacement
// drive from the one that had its name.
type driveID string

func (c controller) id() driveID { return driveID(c.name + " " + c.serial) }

// poll returns the health of each controller, in order.
func (p *poller) poll(ctx context.Context, controllers []controller) []health {
	drives := make(map[driveID]*host.Call[smart], len(controllers))
	var asked []*host.Call[smart]
	for _, c := range controllers {
		request := p.drives[c.id()]
		if request == nil {
			request = &host.Call[smart]{}
		}
		drives[c.id()] = request
		name := c.name
		if c.live() && request.Start(func() (smart, error) { return p.read(name) }, nil) {
			asked = append(asked, request)
		}
	}
	p.drives = drives
	awaitAnswers(ctx, asked)

	all := make([]health, len(controllers))
	for i, c := range controllers {
		all[i] = collect(drives[c.id()])
	}
	return all
}

// collect takes a drive's answer if there is one, however late it came.
func collect(request *host.Call[smart]) health {
	answer, answered := request.Collect()
	switch {
	case request.Idle() && !answered: // the drive is not live, and was not asked
		return health{}
	case !answered:
		return health{waiting: max(request.Age(), time.Nanosecond)}
	case answer.Err != nil:
		return health{err: answer.Err}
	}
	return health{page: &answer.Value}
}

// awaitAnswers uses at most half of the check's remaining time, so that the
// check can still report the answers that did come.
func awaitAnswers(ctx context.Context, requests []*host.Call[smart]) {
	limit := maxPollWait
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, request := range requests {
		_ = request.Wait(ctx) // collect reports a drive that has not answered
	}
}
