package reporter

import (
	"context"
	"fmt"
	"log/slog"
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
	eventQueueSize = 128
	// Up to eventBurst Events are written at once, and then one in each eventInterval.
	eventBurst    = 32
	eventInterval = 30 * time.Second
	maxEventTries = 8
	// eventDelay gives the Node's own writes a head start. An Event mostly comes with
	// a new condition or taint, and would compete with them for our one thread.
	eventDelay = 50 * time.Millisecond
)

// Tell is the older name of [Reporter.RecordEvents].
func (r *Reporter) Tell(events ...verdict.Event) { r.RecordEvents(events...) }

// RecordEvents logs events and queues them for the API server. It never blocks:
// if the queue is full, the log is their only record.
func (r *Reporter) RecordEvents(events ...verdict.Event) {
	for _, e := range events {
		r.queueEvent(r.events, e)
	}
}

func (r *Reporter) queueEvent(queue chan<- verdict.Event, e verdict.Event) {
	level := slog.LevelInfo
	if e.Type == verdict.Warning {
		level = slog.LevelWarn
	}
	slog.Log(context.Background(), level, e.Reason, "message", e.Message)
	select {
	case queue <- e:
	default:
		r.updateStatus(func(s *Status) { s.EventsDropped++ })
	}
}

func warning(reason, format string, args ...any) verdict.Event {
	return verdict.Event{Type: verdict.Warning, Reason: reason, Message: nodeapi.Clean(fmt.Sprintf(format, args...))}
}

func (r *Reporter) writeEvents(ctx context.Context, queue <-chan verdict.Event) {
	limiter := rate.NewLimiter(rate.Every(eventInterval), eventBurst)
	history := eventHistory{}
	for {
		wasIdle := len(queue) == 0
		select {
		case <-ctx.Done():
			return
		case e := <-queue:
			if wasIdle {
				time.Sleep(eventDelay)
			}
			if limiter.Wait(ctx) != nil {
				return
			}
			s := history.next(time.Now(), r.name, e)
			if err := r.writeEventWithRetries(ctx, e, s); err == nil {
				history.recordWrite(e, s)
			} else if ctx.Err() == nil {
				slog.Warn("cannot write an Event", "reason", e.Reason, "err", err)
				r.updateStatus(func(s *Status) { s.EventsDropped++ })
			}
		}
	}
}

// writeEventWithRetries retries every error, even a denial, because an API server
// that is starting denies everyone for a short time.
func (r *Reporter) writeEventWithRetries(ctx context.Context, e verdict.Event, s eventSeries) error {
	delay := backoff{initial: time.Second, limit: time.Minute}
	for try := 1; ; try++ {
		err := r.writeEvent(ctx, e, s)
		if err == nil || try == maxEventTries {
			return err
		}
		select {
		case <-time.After(delay.next(err)):
		case <-ctx.Done():
			return err
		}
	}
}

// writeEvent raises the count of a repeated Event. It creates the Event if this
// is its first time, or if the API server no longer has it.
func (r *Reporter) writeEvent(ctx context.Context, e verdict.Event, s eventSeries) error {
	if s.count > 1 {
		body := fmt.Appendf(nil, `{"count":%d,"lastTimestamp":%q}`, s.count, s.last.UTC().Format(time.RFC3339))
		err := r.api.core.patch(types.MergePatchType).Namespace(metav1.NamespaceDefault).Resource("events").Name(s.name).Body(body).Do(ctx).Error()
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: s.name},
		// Use the name as the UID, as the kubelet does: every version of kubectl describe looks for that.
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
