package reporter

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

const (
	eventQueue = 128
	// After a burst, one Event goes out in each eventEvery.
	eventBurst = 32
	eventEvery = 30 * time.Second
	eventTries = 8
	// eventLife is how long the API server keeps an Event by default.
	eventLife = time.Hour
)

// Tell is the older name of [Reporter.RecordEvents].
func (r *Reporter) Tell(events ...verdict.Event) { r.RecordEvents(events...) }

// RecordEvents logs events and queues them for the API server. It never blocks:
// if the queue is full, the log is their only record.
func (r *Reporter) RecordEvents(events ...verdict.Event) {
	for _, e := range events {
		level := slog.LevelInfo
		if e.Type == verdict.Warning {
			level = slog.LevelWarn
		}
		slog.Log(context.Background(), level, e.Reason, "message", e.Message)
		select {
		case r.events <- e:
		default:
			r.change(func(s *Status) { s.EventsDropped++ })
		}
	}
}

func warning(reason, format string, args ...any) verdict.Event {
	return verdict.Event{Type: verdict.Warning, Reason: reason, Message: nodeapi.Clean(fmt.Sprintf(format, args...))}
}

// A series is an Event that has been written; a repeat only raises its count.
type series struct {
	name  string
	count int
	last  time.Time
}

func (r *Reporter) writeEvents(ctx context.Context) {
	limiter := rate.NewLimiter(rate.Every(eventEvery), eventBurst)
	written := map[verdict.Event]series{}
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-r.events:
			if limiter.Wait(ctx) != nil {
				return
			}
			maps.DeleteFunc(written, func(_ verdict.Event, s series) bool { return time.Since(s.last) > eventLife })
			if s, err := r.deliver(ctx, e, written[e]); err == nil {
				written[e] = s
			} else if ctx.Err() == nil {
				slog.Warn("cannot write an Event", "reason", e.Reason, "err", err)
				r.change(func(s *Status) { s.EventsDropped++ })
			}
		}
	}
}

// deliver waits out a short absence of the API server, and the refusals of one that is starting.
func (r *Reporter) deliver(ctx context.Context, e verdict.Event, s series) (series, error) {
	if s.count == 0 {
		// Named once, so that a retry after a lost answer makes no second Event.
		s.name = fmt.Sprintf("%.200s.%.8x", r.name, sha256.Sum256(fmt.Append(nil, r.name, e, time.Now().UnixNano())))
	}
	s.count, s.last = s.count+1, time.Now()
	delay := backoff{initial: time.Second, limit: time.Minute}
	for try := 1; ; try++ {
		err := r.writeEvent(ctx, e, s)
		if err == nil || try == eventTries {
			return s, err
		}
		select {
		case <-time.After(delay.next(err)):
		case <-ctx.Done():
			return s, err
		}
	}
}

func (r *Reporter) writeEvent(ctx context.Context, e verdict.Event, s series) error {
	if s.count > 1 {
		body := fmt.Appendf(nil, `{"count":%d,"lastTimestamp":%q}`, s.count, s.last.UTC().Format(time.RFC3339))
		err := r.api.core.patch(types.MergePatchType).Namespace(metav1.NamespaceDefault).Resource("events").Name(s.name).Body(body).Do(ctx).Error()
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: s.name},
		// The name stands in for the UID, as in the kubelet's Events: every kubectl looks for that.
		InvolvedObject:      corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: r.name, UID: types.UID(r.name)},
		Type:                string(e.Type),
		Reason:              e.Reason,
		Message:             e.Message,
		Source:              corev1.EventSource{Component: "nodefit", Host: r.name},
		ReportingController: "nodefit",
		ReportingInstance:   r.name,
		FirstTimestamp:      metav1.NewTime(s.last),
		LastTimestamp:       metav1.NewTime(s.last),
		Count:               int32(s.count),
	}
	err := r.api.core.post().Namespace(metav1.NamespaceDefault).Resource("events").Body(event).Do(ctx).Error()
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
