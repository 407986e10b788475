package agent

import (
	"context"
	"sync"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes/bmc"
)

const (
	// renewEvery leaves time for a few more tries before the LED goes out.
	renewEvery = 2 * time.Minute
	ledRetry   = 20 * time.Second
)

// An led follows the identify annotation beside the loop, since a BMC may take seconds to answer.
// It lights the chassis LED for a few minutes at a time, so an agent that dies cannot leave it on.
type led struct {
	light    func(context.Context, time.Duration) error
	requests latest[ledRequest]
	answers  latest[nodeapi.IdentifyAnswer]
	// litUntil is the latest that the LED may still be on.
	litUntil time.Time
}

type ledRequest struct {
	// value is the annotation's.
	value string
	// wasLit says that an earlier agent had lit the LED.
	wasLit bool
}

func newLED(light func(context.Context, time.Duration) error) *led {
	return &led{light: light, requests: newLatest[ledRequest](), answers: newLatest[nodeapi.IdentifyAnswer]()}
}

func (l *led) run(ctx context.Context) {
	var request ledRequest
	var again <-chan time.Time
	for {
		select {
		case request = <-l.requests:
			if request.wasLit && l.litUntil.IsZero() {
				l.litUntil = time.Now().Add(bmc.MaxIdentify)
			}
		case <-again:
		case <-ctx.Done():
			return
		}
		answer, wait := l.follow(ctx, request.value)
		l.answers.put(answer)
		if again = nil; wait > 0 {
			again = time.After(wait)
		}
	}
}

// follow returns how long to wait before it is called again, or zero. It never puts out an LED
// that someone else has lit.
func (l *led) follow(ctx context.Context, value string) (answer nodeapi.IdentifyAnswer, wait time.Duration) {
	answer.Request = nodeapi.Clean(value)
	until, _ := nodeapi.ParseIdentify(value) // the engine reports a bad value, which asks for nothing
	left := max(0, time.Until(until))
	if left == 0 && !time.Now().Before(l.litUntil) {
		return answer, 0
	}
	length := min(left, bmc.MaxIdentify)
	if err := l.light(ctx, length); err != nil {
		answer.Error = nodeapi.Clean(err.Error())
		return answer, ledRetry
	}
	l.litUntil, answer.Lit = time.Now().Add(length), left > 0
	return answer, min(left, renewEvery)
}

// startLED returns a function that stops the led, and waits for it.
func (l *loop) startLED(ctx context.Context) (stop func()) {
	h := l.Host
	l.led = newLED(func(ctx context.Context, d time.Duration) error { return bmc.Identify(ctx, h, d) })
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { l.led.run(ctx) })
	return func() {
		cancel()
		waitUpToStopLimit(&running)
	}
}

// askLED passes on a new value of the annotation. published is what the Node says of the LED.
func (l *loop) askLED(value string, published nodeapi.IdentifyAnswer) {
	if value != l.ledRequest || published != (nodeapi.IdentifyAnswer{}) {
		l.ledRequest = value
		l.led.requests.put(ledRequest{value: value, wasLit: published.Lit})
	}
}
