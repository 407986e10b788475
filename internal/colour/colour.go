// Package colour decides whether output is coloured, and gives each verdict the same colour in every command.
package colour

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/term"
)

// These are ANSI codes.
const (
	green   = "32"
	yellow  = "33"
	boldRed = "1;31"
	magenta = "35"
	faint   = "2"
)

// codes has the verdicts: the statuses of probes, the severities of findings, and the states of gates and nodes.
var codes = map[string]string{
	"ok": green, "open": green,
	"warn": yellow, "pending": yellow,
	"fail": boldRed, "failing": boldRed, "closed": boldRed,
	"unknown": magenta, "unwatched": magenta, "unscanned": magenta,
	"absent": faint, "info": faint,
}

// Wanted reports whether w is a terminal that shows colour, and the user has not set NO_COLOR.
func Wanted(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return false
	}
	// The old console of Windows would print the codes as text. Windows Terminal sets this variable.
	return runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != ""
}

// Paint gives text the colour of a verdict, such as "fail" or "open". If that has none, the text stays plain.
func Paint(verdict, text string) string {
	code, ok := codes[verdict]
	if !ok {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
