package nvme

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
)

func liveDrive(name string) controller { return controller{name: name, state: "live"} }

func reasonsOf(c controller, h health) (names []string) {
	var cfg Config
	cfg.SetDefaults()
	var res probes.Result
	judgeHealth(&res, c, h, cfg)
	if h.page != nil {
		res.Add(h.page.wear().findings(c, cfg.WarnWearPercent)...)
	}
	for _, f := range res.Findings {
		names = append(names, f.Reason.Name)
	}
	return names
}

func TestAHungDriveDelaysNoOtherAndIsAskedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		release := make(chan struct{})
		p := poller{read: func(name string) (smart, error) {
			if name == "nvme1" {
				return smart{warnings: mediaReadOnly}, nil
			}
			if asked.Add(1) > 1 {
				return smart{}, nil
			}
			<-release
			return smart{}, unix.EINTR
		}}
		drives := []controller{liveDrive("nvme0"), liveDrive("nvme1")}

		start := time.Now()
		got := p.poll(t.Context(), drives)
		assert.Equal(t, maxPollWait, time.Since(start))
		assert.Equal(t, []string{"DriveSlow"}, reasonsOf(drives[0], got[0]))
		assert.Equal(t, []string{"DriveReadOnly"}, reasonsOf(drives[1], got[1]))

		for range 10 {
			time.Sleep(hungAfter)
			start = time.Now()
			got = p.poll(t.Context(), drives)
			assert.Zero(t, time.Since(start), "a request that is overdue is not waited for again")
			assert.Equal(t, []string{"DriveHung"}, reasonsOf(drives[0], got[0]))
			assert.NotNil(t, got[1].page)
		}
		assert.EqualValues(t, 1, asked.Load())

		close(release)
		synctest.Wait()
		assert.Equal(t, []string{"SourceUnreadable"}, reasonsOf(drives[0], p.poll(t.Context(), drives)[0]))
		assert.Empty(t, reasonsOf(drives[0], p.poll(t.Context(), drives)[0]))
	})
}

func TestAPollEndsWellBeforeTheCheckDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poller{read: func(string) (smart, error) {
			<-t.Context().Done()
			return smart{}, nil
		}}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		got := p.poll(ctx, []controller{liveDrive("nvme0"), liveDrive("nvme1")})
		require.NoError(t, ctx.Err())
		assert.Equal(t, []health{{waiting: time.Second}, {waiting: time.Second}}, got)
	})
}

func TestAdminCommandHasTheKernelsLayout(t *testing.T) {
	var c adminCommand
	assert.EqualValues(t, adminIoctl>>16&0x3fff, unsafe.Sizeof(c))
	assert.Equal(t, []uintptr{4, 24, 36, 40},
		[]uintptr{unsafe.Offsetof(c.namespace), unsafe.Offsetof(c.buffer), unsafe.Offsetof(c.length), unsafe.Offsetof(c.dword10)})
}
