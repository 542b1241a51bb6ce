package ledger

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// member is one name that a line may hold. Names that spell one field share its number.
type member struct {
	field int
	read  func(e *Entry, p *parser, value jsontext.Value) error
}

var members = func() map[string]member {
	all, field := map[string]member{}, 0
	add := func(name string, read func(*Entry, *parser, jsontext.Value) error) { all[name] = member{field, read} }
	text := func(name, suffix string, of func(*Entry) *string) {
		field++
		add(name+suffix, func(e *Entry, p *parser, v jsontext.Value) error {
			text, err := p.unquote(v)
			*of(e) = string(text)
			return err
		})
		add(name+asBase64, func(e *Entry, p *parser, v jsontext.Value) error {
			text, err := p.unquote(v)
			if err == nil {
				text, err = base64.StdEncoding.AppendDecode(nil, text)
			}
			*of(e) = string(text)
			return err
		})
	}
	digest := func(name string, of func(*Entry) *Digest) {
		field++
		add(name, func(e *Entry, p *parser, v jsontext.Value) error {
			text, err := p.unquote(v)
			if err == nil {
				*of(e), err = parseDigest(text)
			}
			return err
		})
	}
	count := func(name string, of func(*Entry) *int) {
		field++
		add(name, func(e *Entry, _ *parser, v jsontext.Value) (err error) {
			*of(e), err = strconv.Atoi(string(v))
			return err
		})
	}

	add("seq", readSeq)
	field++
	add("time", readTime)
	for i, name := range textNames {
		text(name, "", func(e *Entry) *string { return e.texts()[i] })
	}
	count("attempts", func(e *Entry) *int { return &e.Attempts })
	count("count", func(e *Entry) *int { return &e.Count })
	for i, name := range payloadNames {
		of := func(e *Entry) *string { return &e.Payloads()[i].Text }
		if holdsJSON(i) {
			text(name, asText, of)
			add(name, func(e *Entry, _ *parser, v jsontext.Value) error { *of(e) = string(v); return nil })
		} else {
			text(name, "", of)
		}
		field++
		add(name+asSalt, func(e *Entry, p *parser, v jsontext.Value) error { return p.readSalt(&e.Payloads()[i].Salt, v) })
		digest(name+asDigest, func(e *Entry) *Digest { return &e.Payloads()[i].Digest })
	}
	digest("prev", func(e *Entry) *Digest { return &e.Prev })
	digest("hash", func(e *Entry) *Digest { return &e.Hash })
	return all
}()

func readSeq(e *Entry, _ *parser, v jsontext.Value) (err error) {
	e.Seq, err = strconv.ParseUint(string(v), 10, 64)
	return err
}

func readTime(e *Entry, p *parser, v jsontext.Value) error {
	text, err := p.unquote(v)
	if err == nil {
		err = e.Time.UnmarshalText(text)
	}
	e.Time = e.Time.UTC()
	if err == nil && e.Time.Nanosecond()%int(time.Microsecond) != 0 {
		return errors.New("it is finer than a microsecond")
	}
	return err
}

func (p *parser) readSalt(salt *Salt, v jsontext.Value) error {
	text, err := p.unquote(v)
	if err != nil {
		return err
	}
	if len(text) != hex.EncodedLen(len(salt)) {
		return errors.New("a salt is 32 hexadecimal digits")
	}
	_, err = hex.Decode(salt[:], text)
	return err
}

// parser keeps its buffers from one line to the next.
type parser struct {
	decoder jsontext.Decoder
	line    bytes.Buffer
	text    []byte
}

// ParseJSON reads what AppendJSON wrote. It refuses a field that is unknown or repeated,
// since a reader could be misled by one that the hash does not cover.
func ParseJSON(line []byte) (e Entry, err error) {
	err = new(parser).parse(&e, line)
	return e, err
}

func (p *parser) parse(e *Entry, line []byte) error {
	*e, p.line = Entry{}, *bytes.NewBuffer(line)
	d := &p.decoder
	d.Reset(&p.line, jsontext.AllowDuplicateNames(true)) // they are found below, more cheaply
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return errors.New("it is not a JSON object")
	}
	for seen := uint64(0); d.PeekKind() != '}'; {
		name, err := d.ReadValue()
		if err != nil {
			return err
		}
		m, known := members[string(name[1:len(name)-1])]
		switch {
		case !known:
			return fmt.Errorf("it has an unknown field, %.60s", name)
		case seen&(1<<m.field) != 0:
			return fmt.Errorf("it repeats the field %s", name)
		}
		seen |= 1 << m.field
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		if err := m.read(e, p, value); err != nil {
			return fmt.Errorf("%s: %w", d.StackPointer().LastToken(), err)
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the entry")
	}
	return nil
}

// unquote returns a string's text, which is good until the next call.
func (p *parser) unquote(v jsontext.Value) (text []byte, err error) {
	if v[0] == '"' && bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1], nil
	}
	p.text, err = jsontext.AppendUnquote(p.text[:0], v)
	return p.text, err
}
