package window

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhenAWindowNextOpens(t *testing.T) {
	// 1 March 2030 is a Friday. Berlin's clocks skip from 02:00 to 03:00 on Sunday the 31st.
	for _, c := range []struct{ window, now, want string }{
		{"22:00-06:00", "03-01 23:00", "03-01 23:00"},
		{"22:00-06:00", "03-01 06:00", "03-01 22:00"},
		{"Mon-Fri 22:00-06:00", "03-02 05:59", "03-02 05:59"},
		{"Mon-Fri 22:00-06:00", "03-04 05:00", "03-04 22:00"},
		{"sat, SUNDAY", "03-01 12:00", "03-02 00:00"},
		{"Sat-Mon 9:00-24:00 utc", "03-04 23:59", "03-04 23:59"},
		{"Sat-Mon 9:00-24:00", "03-05 00:00", "03-09 09:00"},
		{"Fri 09:00-10:00 Europe/Berlin", "03-01 00:00", "03-01 08:00"},
		{"Sun Asia/Tokyo", "03-01 00:00", "03-02 15:00"},
		{"Sun 02:00-04:00 Europe/Berlin", "03-30 00:00", "03-31 01:00"},
		{"Sun 02:00-02:30 Europe/Berlin", "03-30 00:00", "04-07 00:00"},
	} {
		var w Window
		require.NoError(t, w.UnmarshalText([]byte(c.window)))
		now, err := time.Parse("2006-01-02 15:04", "2030-"+c.now)
		require.NoError(t, err)
		assert.Equal(t, c.want, Set{w}.NextOpen(now).Format("01-02 15:04"), "%s at %s", c.window, c.now)
	}
	assert.True(t, Set{}.IsOpen(time.Now()))
}

func TestAMistakeInAWindowIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		" ":                        "it is empty",
		"Mo 10:00-11:00":           `"Mo" is not a day`,
		"Mon-":                     `"" is not a day`,
		"10:00":                    `"" is not a time`,
		"10:00-25:00":              `"25:00" is not a time`,
		"10:00-10:00":              "never be open",
		"10:00-11:00 Berlin":       "unknown time zone Berlin",
		"10:00-11:00 Local":        "name the time zone",
		"10:00-11:00 UTC Saturday": "more than one word",
	} {
		assert.ErrorContains(t, new(Window).UnmarshalText([]byte(text)), want, text)
	}
}
