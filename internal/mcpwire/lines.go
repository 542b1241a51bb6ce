package mcpwire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// edge is how much is kept of each end of a line that is too long.
const edge = 256

// Line is one line without its ending. If Cut, it was over the limit and Text is only its two ends.
type Line struct {
	Text []byte
	Cut  bool
}

// Lines yields the lines of r until it ends or fails. A line's Text is valid until the next.
func Lines(r io.Reader, limit int) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		reader := bufio.NewReader(r)
		for {
			line, err := readLine(reader, limit)
			if err != nil && len(line.Text) == 0 || !yield(line) || err != nil {
				return
			}
		}
	}
}

func readLine(reader *bufio.Reader, limit int) (line Line, err error) {
	line.Text, err = reader.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		line.Text = bytes.Clone(line.Text)
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		var more []byte
		more, err = reader.ReadSlice('\n')
		if len(line.Text)+len(more) > cap(line.Text) { // append alone would copy megabytes five times over
			line.Text = slices.Grow(line.Text, len(line.Text))
		}
		line.Text = append(line.Text, more...)
		line.Cut = line.Cut || len(line.Text) > limit
		if line.Cut {
			line.Text = append(line.Text[:edge], line.Text[len(line.Text)-edge:]...)
		}
	}
	line.Text = bytes.TrimPrefix(bytes.TrimRight(line.Text, "\r\n"), []byte("\ufeff"))
	return line, err
}

const (
	idMember   = `"id":\s*(\d+|"[^"\\]*")\s*`
	headMember = `\s*"(?:jsonrpc|method)":\s*"[^"]*"\s*`
)

var idAtAnEnd = regexp.MustCompile(`^\{(?:` + headMember +
	`,)*\s*` + idMember + `,|,\s*` + idMember + `(?:,` + headMember + `)*\}$`)

// ID finds the id of a message that can't be parsed, where every SDK writes it: before the payload or after.
// It returns nil if there is none.
func (l Line) ID() jsontext.Value {
	text := l.Text
	if len(text) > 2*edge {
		text = append(text[:edge:edge], text[len(text)-edge:]...)
	}
	found := idAtAnEnd.FindSubmatch(text)
	if found == nil || text[0] != '{' || !bytes.Contains(text, []byte(`"jsonrpc"`)) {
		return nil
	}
	return bytes.Join(found[1:], nil)
}
