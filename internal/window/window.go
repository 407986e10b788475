// Package window says whether a moment lies in the hours that an operator has set aside for
// disruptive work, such as "Mon-Fri 22:00-06:00 Europe/Berlin".
package window

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files, and nor has Windows
)

const (
	example    = "Mon-Fri 22:00-06:00 Europe/Berlin"
	daysInWeek = 7
	wholeDay   = 24 * time.Hour
)

// A Window opens at one time of day, on some days of the week. If it closes at an earlier
// time of day than it opens, that is on the next day. Times are those on a wall clock.
type Window struct {
	text        string
	days        [daysInWeek]bool
	opens, ends time.Duration
	zone        *time.Location
}

// UnmarshalText reads "[DAYS] [HH:MM-HH:MM] [ZONE]". What is left out means every day, all day, and UTC.
func (w *Window) UnmarshalText(text []byte) error {
	fields := strings.Fields(strings.ReplaceAll(string(text), ", ", ","))
	parsed := Window{text: strings.Join(fields, " "), ends: wholeDay, zone: time.UTC}
	if err := parsed.parse(fields); err != nil {
		return fmt.Errorf("%q is not a window such as %q: %w", text, example, err)
	}
	*w = parsed
	return nil
}

func (w *Window) parse(fields []string) (err error) {
	if len(fields) == 0 {
		return errors.New("it is empty")
	}
	days := "Sun-Sat"
	if !strings.Contains(fields[0], ":") {
		days, fields = fields[0], fields[1:]
	}
	if err := w.parseDays(days); err != nil {
		return err
	}
	if len(fields) > 0 && strings.Contains(fields[0], ":") {
		if err := w.parseHours(fields[0]); err != nil {
			return err
		}
		fields = fields[1:]
	}
	switch {
	case len(fields) > 1:
		return fmt.Errorf("there is more than one word after the hours: %q", strings.Join(fields, " "))
	case len(fields) == 0, strings.EqualFold(fields[0], "UTC"):
		return nil
	case fields[0] == "Local":
		return errors.New("name the time zone, since the controller's may not be yours")
	}
	w.zone, err = time.LoadLocation(fields[0])
	return err
}

func (w *Window) parseDays(list string) error {
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		day, errFrom := parseDay(from)
		last, errTo := parseDay(to)
		if errFrom != nil {
			return errFrom
		} else if errTo != nil {
			return errTo
		}
		for ; day != last; day = (day + 1) % daysInWeek {
			w.days[day] = true
		}
		w.days[last] = true
	}
	return nil
}

func parseDay(name string) (time.Weekday, error) {
	for day := range time.Weekday(daysInWeek) {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(name)) {
			return day, nil
		}
	}
	return 0, fmt.Errorf("%q is not a day of the week", name)
}

func (w *Window) parseHours(span string) (err error) {
	from, to, _ := strings.Cut(span, "-")
	if w.opens, err = parseTimeOfDay(from); err != nil {
		return err
	}
	if w.ends, err = parseTimeOfDay(to); err != nil {
		return err
	}
	if w.opens == w.ends || w.opens == wholeDay {
		return errors.New("it would never be open; for a whole day, leave the hours out")
	}
	return nil
}

func parseTimeOfDay(text string) (time.Duration, error) {
	if text == "24:00" {
		return wholeDay, nil
	}
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time from 00:00 to 24:00", text)
	}
	return timeOfDay(t), nil
}

func timeOfDay(t time.Time) time.Duration {
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
}

// MarshalText writes the window as it was given.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.text), nil }

func (w Window) contains(t time.Time) bool {
	t = t.In(w.zone)
	today, now := t.Weekday(), timeOfDay(t)
	if w.opens < w.ends {
		return w.days[today] && now >= w.opens && now < w.ends
	}
	yesterday := (today + daysInWeek - 1) % daysInWeek
	return w.days[today] && now >= w.opens || w.days[yesterday] && now < w.ends
}

// A Set is open while any of its windows is. An empty one is always open.
type Set []Window

// IsOpen reports whether work may start at t.
func (s Set) IsOpen(t time.Time) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(w Window) bool { return w.contains(t) })
}

// NextOpen returns the first moment from t on at which the set is open. It tries each minute,
// which is quick enough, and right on the days when the clocks change.
func (s Set) NextOpen(t time.Time) time.Time {
	for !s.IsOpen(t) {
		t = t.Truncate(time.Minute).Add(time.Minute)
	}
	return t
}
