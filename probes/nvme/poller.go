package nvme

import (
	"context"
	"time"

	"nodefit.io/nodefit/probes/host"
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
	// page is the latest that the drive gave, or nil. It is fresh if this check got it.
	page  *smart
	fresh bool
	// waiting is the age of a request that is still unanswered.
	waiting time.Duration
	err     error
}

// A poller asks all drives for their pages at once. A request cannot be
// cancelled, so a drive is not asked again until it has answered: a hung one
// holds one goroutine, until the kernel times the request out.
type poller struct {
	read   func(controller string) (smart, error)
	drives map[driveID]*driveState
}

// A driveID includes the serial number, so that a replacement drive does not
// inherit the page of the one that had its name.
type driveID struct{ name, serial string }

// driveState is what the poller keeps of one drive from check to check.
type driveState struct {
	request host.Call[smart]
	page    *smart // the latest that the drive gave, or nil
}

// poll returns the health of each controller, in order.
func (p *poller) poll(ctx context.Context, controllers []controller) []health {
	drives := make(map[driveID]*driveState, len(controllers))
	var asked []*driveState
	for _, c := range controllers {
		id := driveID{c.name, c.serial}
		d := p.drives[id]
		if d == nil {
			d = &driveState{}
		}
		drives[id] = d
		name := c.name
		if c.live() && d.request.Start(func() (smart, error) { return p.read(name) }, nil) {
			asked = append(asked, d)
		}
	}
	p.drives = drives
	awaitAnswers(ctx, asked)

	all := make([]health, len(controllers))
	for i, c := range controllers {
		all[i] = drives[driveID{c.name, c.serial}].collect()
	}
	return all
}

// collect takes the drive's answer if there is one, however late it came.
func (d *driveState) collect() health {
	answer, answered := d.request.Collect()
	switch {
	case d.request.Idle() && !answered: // the drive is not live, and was not asked
		return health{page: d.page}
	case !answered:
		return health{page: d.page, waiting: max(d.request.Age(), time.Nanosecond)}
	case answer.Err != nil:
		return health{page: d.page, err: answer.Err}
	}
	d.page = new(answer.Value)
	return health{page: d.page, fresh: true}
}

// awaitAnswers uses at most half of the check's remaining time, so that the
// check can still report the answers that did come.
func awaitAnswers(ctx context.Context, drives []*driveState) {
	limit := maxPollWait
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, d := range drives {
		_ = d.request.Wait(ctx) // collect reports a drive that has not answered
	}
}
