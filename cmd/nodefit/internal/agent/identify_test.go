package agent

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A chassis has an LED that goes out by itself, as a BMC's does.
type chassis struct {
	*led
	litUntil time.Time
	commands int
	err      error
}

func startChassis(t *testing.T) *chassis {
	c := &chassis{}
	c.led = newLED(func(_ context.Context, d time.Duration) error {
		if c.commands++; c.err == nil {
			c.litUntil = time.Now().Add(d)
		}
		return c.err
	})
	go c.run(t.Context())
	return c
}

func (c *chassis) ask(request ledRequest) nodeapi.IdentifyAnswer {
	c.requests.put(request)
	synctest.Wait()
	return <-c.answers
}

func (c *chassis) isLitAfter(d time.Duration) bool {
	time.Sleep(d)
	synctest.Wait()
	return time.Now().Before(c.litUntil)
}

func lightFor(d time.Duration) ledRequest {
	return ledRequest{value: time.Now().Add(d).UTC().Format(time.RFC3339) + " ann"}
}

func TestTheLEDStaysLitForItsTimeAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startChassis(t)
		assert.True(t, c.ask(lightFor(30*time.Minute)).Lit)
		for range 179 {
			assert.True(t, c.isLitAfter(10*time.Second))
		}
		assert.False(t, c.isLitAfter(10*time.Second))
		assert.False(t, (<-c.answers).Lit)
		before := c.commands
		c.isLitAfter(time.Hour)
		assert.Equal(t, before, c.commands)
	})
}

func TestOnlyOurOwnLightIsPutOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startChassis(t)
		c.litUntil = time.Now().Add(time.Hour)
		for _, request := range []ledRequest{{}, {value: "soon"}, lightFor(-time.Minute)} {
			assert.False(t, c.ask(request).Lit)
		}
		assert.Zero(t, c.commands)
		c.ask(ledRequest{wasLit: true})
		assert.False(t, c.isLitAfter(0), "an earlier agent had lit it")
	})
}

func TestABMCThatFailsIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startChassis(t)
		c.err = errors.New("busy")
		assert.Equal(t, "busy", c.ask(lightFor(time.Hour)).Error)
		c.err = nil
		assert.True(t, c.isLitAfter(time.Minute))
		assert.Empty(t, (<-c.answers).Error)
	})
}
