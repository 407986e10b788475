package history

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Length gives a length of time in its two largest units, as in "3d4h" or "12m5s".
func Length(d time.Duration) string {
	d = max(d, 0).Round(time.Second)
	two := func(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d%s%d%s", d/large, largeUnit, rest, smallUnit)
		}
		return fmt.Sprintf("%d%s", d/large, largeUnit)
	}
	switch {
	case d >= day:
		return two(day, "d", time.Hour, "h")
	case d >= time.Hour:
		return two(time.Hour, "h", time.Minute, "m")
	case d >= time.Minute:
		return two(time.Minute, "m", time.Second, "s")
	}
	return fmt.Sprintf("%ds", d/time.Second)
}

// A Period is the value of --since: a length of time that may start with days, as in "7d" or "1d12h".
type Period time.Duration

// Set reads the flag.
func (p *Period) Set(text string) error {
	var days float64
	var rest time.Duration
	var err error
	text = strings.ToLower(text)
	if number, after, found := strings.Cut(text, "d"); found {
		days, err = strconv.ParseFloat(number, 64)
		text = after
	}
	if err == nil && text != "" {
		rest, err = time.ParseDuration(text)
	}
	total := days*float64(day) + float64(rest)
	if err != nil || days < 0 || rest < 0 || !(total > 0 && total < math.MaxInt64) {
		return errors.New("use a length of time such as 12h or 7d")
	}
	*p = Period(total)
	return nil
}

func (p *Period) String() string {
	if *p == 0 {
		return ""
	}
	return Length(time.Duration(*p))
}

// Type names the flag's value in the help.
func (*Period) Type() string { return "duration" }

// Start returns when the period began. It is the zero time if no period is set.
func (p Period) Start(now time.Time) time.Time {
	if p == 0 {
		return time.Time{}
	}
	return now.Add(-time.Duration(p))
}
