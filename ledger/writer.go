package ledger

import (
	"errors"
	"io"
	"strings"
)

// Writer writes the entries of an export.
type Writer interface {
	Write(*Entry) error
	Flush() error
}

// NewWriter returns the writer of a format: csv, or jsonl, which is the default.
func NewWriter(format string, w io.Writer) (Writer, error) {
	switch strings.ToLower(format) {
	case "", "jsonl":
		return &lineWriter{w: w}, nil
	case "csv":
		return NewCSVWriter(w), nil
	default:
		return nil, errors.New("format must be jsonl or csv")
	}
}

type lineWriter struct {
	w    io.Writer
	line []byte
}

func (l *lineWriter) Write(e *Entry) error {
	l.line = append(AppendJSON(l.line[:0], e), '\n')
	_, err := l.w.Write(l.line)
	return err
}

func (*lineWriter) Flush() error { return nil }
