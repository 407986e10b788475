package disk

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/pattern"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/probes/host"
)

const (
	blockSize = 4 * size.MiB
	// maxWrites is how often the file is written, so that a long test does not wear a drive out.
	// After that it is only read.
	maxWrites = 8
	// closeWait is how long the filesystem gets to free the file. If it needs longer, it goes on alone.
	closeWait = 500 * time.Millisecond
)

var (
	errNotFromDrive = errors.New("reads were answered from memory, so they prove nothing about a drive")
	errFillingUp    = errors.New("other writers are filling the filesystem, so the test gave its space back")
)

// A job is the test of one folder.
type job struct {
	*tester
	dir   string
	call  host.Call[struct{}]
	file  storage
	block []byte

	// planned is the size that the file may have, and length the size that there was time for.
	planned, length size.Bytes
	writes, reads   int
	// The best speeds of any pass, in MB/s.
	writeSpeed, readSpeed float64
}

// do runs a call that may hang, and adds the time that it took to spent.
func (j *job) do(ctx context.Context, spent *time.Duration, call func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	waiting, cancel := context.WithTimeout(ctx, j.patience)
	defer cancel()
	began := time.Now()
	_, err := j.call.Do(waiting, func() (struct{}, error) { return struct{}{}, call() })
	*spent += time.Since(began)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// ask is for a call with an answer, which must not be shared with a call that is left hanging.
func ask[T any](ctx context.Context, j *job, call func(dir string) (T, error)) (none T, _ error) {
	var answer T
	err := j.do(ctx, new(time.Duration), func() (err error) {
		answer, err = call(j.dir)
		return err
	})
	if err != nil {
		return none, err
	}
	return answer, nil
}

// run writes the file and reads it back, until the time is up.
func (j *job) run(ctx context.Context, duration time.Duration) (err error) {
	if j.file, err = ask(ctx, j, j.create); err != nil {
		return err
	}
	defer j.close()
	j.block = newBlock()

	began := time.Now()
	var data pattern.Pattern
	// Another pass begins only if one as long as the last would end in time.
	for took := time.Duration(0); j.reads == 0 || time.Since(began)+took < duration; {
		passBegan := time.Now()
		if j.writes < maxWrites {
			data = pattern.Random(rand.Uint64())
			if err := j.write(ctx, data, began.Add(duration/2)); err != nil {
				return err
			}
		}
		if err := j.verify(ctx, data); err != nil {
			return err
		}
		took = time.Since(passBegan)
	}
	return nil
}

// write fills the file and syncs it. The first time, the file grows until stopGrowing.
func (j *job) write(ctx context.Context, data pattern.Pattern, stopGrowing time.Time) error {
	const checkRoomEvery = 64 * size.MiB
	var spent time.Duration
	mayGrow := func() bool {
		return j.length == 0 || j.writes == 0 && j.length < j.planned && time.Now().Before(stopGrowing)
	}
	for at := size.Bytes(0); at < j.length || mayGrow(); at += blockSize {
		if at%checkRoomEvery == 0 {
			if err := j.checkRoom(ctx); err != nil {
				return err
			}
		}
		data.Fill(j.block, uint64(at))
		if err := j.do(ctx, &spent, func() error { return j.file.write(j.block, int64(at)) }); err != nil {
			return err
		}
		j.length = max(j.length, at+blockSize)
	}
	if err := j.do(ctx, &spent, j.file.sync); err != nil {
		return err
	}
	j.writes++
	j.writeSpeed = max(j.writeSpeed, j.speed(spent))
	return nil
}

func (j *job) checkRoom(ctx context.Context) error {
	fs, err := ask(ctx, j, j.stat)
	if err == nil && fs.room() < blockSize {
		return errFillingUp
	}
	return err
}

func (j *job) verify(ctx context.Context, data pattern.Pattern) error {
	var spent time.Duration
	before, counted := j.readFromDrives()
	for at := size.Bytes(0); at < j.length; at += blockSize {
		clear(j.block) // or a read that did nothing might leave the right data in it
		if err := j.do(ctx, &spent, func() error { return j.file.read(j.block, int64(at)) }); err != nil {
			return err
		}
		if mismatch := data.Verify(j.block, uint64(at)); mismatch != nil {
			return mismatch
		}
	}
	// An overlay may hide a tmpfs, and some filesystems have a cache of their own.
	if after, _ := j.readFromDrives(); counted && after-before < j.length/2 {
		return errNotFromDrive
	}
	j.reads++
	j.readSpeed = max(j.readSpeed, j.speed(spent))
	return nil
}

func (j *job) speed(spent time.Duration) float64 {
	return float64(j.length) / max(spent, 1).Seconds() / 1e6
}

// close has a Call of its own, since the job's may be hanging.
func (j *job) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	var call host.Call[struct{}]
	_, _ = call.Do(ctx, func() (struct{}, error) { return struct{}{}, j.file.close() }) // its data no longer matters
}
