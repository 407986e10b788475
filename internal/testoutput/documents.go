package testoutput

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/jsonerr"
)

// maxDocument is the most bytes of one JSON object that are read. Decoded, it takes far more memory.
const maxDocument = 1 << 20

// A document is a format's JSON object.
type document interface {
	// isResult tells it from other JSON in the log.
	isResult() bool
}

// readDocuments calls use with each result in a log, or with as much of it as can be read.
// It tells out of whatever keeps the log from being complete. The program's name is for messages.
func readDocuments[D document](log, program string, out *outcome, use func(D)) {
	var found, cut bool
	for rest := jsonLines(log); rest != ""; {
		if !strings.HasPrefix(rest, "{") {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		object := scanObject(rest[:min(len(rest), maxDocument)])
		rest = strings.TrimLeft(rest[object.length:], "\n")
		var doc D
		err := json.Unmarshal([]byte(object.text), &doc) // after a value of the wrong type, it fills in the others
		// An object that the log ends in may have been about to become a result.
		cut = cut || errors.Is(object.err, io.ErrUnexpectedEOF) || object.err != nil && doc.isResult()
		if !doc.isResult() {
			continue
		}
		found = true
		if err != nil {
			out.couldNotTest("the JSON of %s is not understood: %v", program, jsonerr.Reword(err))
		}
		use(doc)
	}
	switch {
	case cut:
		out.couldNotTest("the JSON of %s is cut short, damaged or over %d MiB; the last line is: %s", program, maxDocument>>20, lastLine(log))
	case !found:
		out.couldNotTest("the output has no JSON from %s; the last line is: %s", program, lastLine(log))
	}
}

// startOfJSON matches the lines of an indented object, and not a message such as "[2/4] memory".
var startOfJSON = compileOnUse(`^(?:["{}\],]|\[\s*(?:$|["{\]])|null,?$)`)

// jsonLines leaves out the lines that are not JSON. A log mixes stdout and stderr line by line,
// so a message can land in the middle of an object.
func jsonLines(log string) string {
	var kept []string
	for line := range strings.Lines(log) {
		if line = strings.TrimSpace(line); startOfJSON().MatchString(line) {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}

// A scannedObject is a JSON object, or the beginning of one.
type scannedObject struct {
	// text is valid JSON, even if the object broke off.
	text string
	// length is how much of the input belongs to the object. It is at least 1.
	length int
	// err says why the object broke off, if it did.
	err error
}

// scanObject reads the object that input starts with. If that breaks off, it is shortened to the
// last inner object or list that was complete, and then closed. Half an error is left out in this
// way, since it could be taken for another.
func scanObject(input string) scannedObject {
	decoder := json.NewDecoder(strings.NewReader(input))
	decoder.UseNumber()
	var closers, closersAtEnd []byte // the brackets that are still to come, the outermost first
	var end int
	for {
		token, err := decoder.Token()
		offset := int(decoder.InputOffset())
		switch token {
		case json.Delim('{'):
			closers = append(closers, '}')
		case json.Delim('['):
			closers = append(closers, ']')
		case json.Delim('}'), json.Delim(']'):
			closers = closers[:len(closers)-1]
		}
		switch {
		case errors.Is(err, io.EOF):
			err = io.ErrUnexpectedEOF
		case len(closers) > maxDepth:
			err = errTooDeep
		}
		if err != nil {
			slices.Reverse(closersAtEnd)
			return scannedObject{text: input[:end] + string(closersAtEnd), length: offset, err: err}
		}
		if len(closers) == 0 {
			return scannedObject{text: input[:offset], length: offset}
		}
		// The two outermost levels are kept even if empty, since they tell whose object it is.
		if delim, ok := token.(json.Delim); ok && (delim == '}' || delim == ']' || len(closers) <= 2) {
			end, closersAtEnd = offset, append(closersAtEnd[:0], closers...)
		}
	}
}

// maxDepth is twice the depth of any format's JSON.
const maxDepth = 24

var errTooDeep = errors.New("too many levels")
