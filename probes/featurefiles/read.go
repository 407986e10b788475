package featurefiles

import (
	"bytes"
	"errors"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An unusableError is about a file that is there, and holds nothing that may be read as labels.
type unusableError string

func (e unusableError) Error() string { return string(e) }

// read returns a file's text. That is empty for what is not a regular file, or has just been removed.
func (p *probe) read(name string) (string, error) {
	info, err := p.host.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := p.host.Readlink(name); err == nil {
			return "", unusableError("the file is a link to nothing")
		}
		return "", nil
	case err != nil || !info.Mode().IsRegular():
		return "", err
	case info.Size() > maxFileSize:
		return "", unusableError("the file is larger than 64 KiB")
	}
	data, err := p.host.ReadFile(name)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if bytes.ContainsRune(text, 0) {
		return "", unusableError("the file is not text; save it as UTF-8")
	}
	return string(text), err
}
