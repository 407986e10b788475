package app

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestALogThatIsNotReadBlocksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		q := newLogQueue(writer)
		for i := range 1 + logQueueSize + 7 {
			fmt.Fprintln(q, "line", i)
			synctest.Wait()
		}

		var text bytes.Buffer
		go func() { _, _ = io.Copy(&text, reader) }()
		q.stop()
		writer.Close()
		synctest.Wait()
		assert.Equal(t, 1+logQueueSize, strings.Count(text.String(), "line "))
		assert.Contains(t, text.String(), "lines=7\n")
	})
}
