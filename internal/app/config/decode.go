package config

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools"
)

// decoder fills settings from a document by their json tags, and gathers every fault on the way.
type decoder struct {
	lookup func(reference string, path []string) (string, error)
	// nullIsUnset is for bodies that programs write, with null for each field that they don't set.
	nullIsUnset bool

	faults  []error
	secrets []string
	doubted map[string][]string // see File.Doubted
	written map[string]string   // of the definition being decoded
	shown   []shownExpansion
}

func (d *decoder) fail(path []string, err error) {
	if err != nil {
		d.faults = append(d.faults, tools.Under(err, path...))
	}
}

func below(path []string, step string) []string { return append(slices.Clip(path), step) }

func (d *decoder) decode(n *node, into reflect.Value, path []string) {
	if n.kind == emptyNode || n.kind == nullNode {
		// An emptied "approval:" or a token's emptied "tools:" must not quietly lift a restriction.
		kind := into.Kind()
		isSetting := len(path) > 1 || len(path) == 1 && kind == reflect.String
		isSection := kind == reflect.Map || kind == reflect.Struct && into.Type() != reflect.TypeFor[time.Time]()
		meansUnset := n.kind == nullNode && d.nullIsUnset
		if isSetting && !isSection && !meansUnset {
			d.fail(path, errors.New("has no value: give it one, or remove it"))
		}
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *jsontext.Value:
		*target = d.appendJSON(nil, n, path)
		return
	case *time.Time:
		d.fail(path, d.decodeTime(n, target, path))
		return
	case *tools.Definition:
		d.written = make(map[string]string)
		defer func() { target.Written, d.written = d.written, nil }()
	case *tools.Target:
		if n.kind != mapNode {
			into = reflect.ValueOf(&target.Tool).Elem()
		}
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(n, into.Elem(), path)
	case reflect.Struct, reflect.Map:
		d.decodeMap(n, into, path)
	case reflect.Slice:
		d.decodeList(n, into, path)
	default:
		d.fail(path, d.decodeScalar(n, into, path))
	}
}

func (d *decoder) decodeMap(n *node, into reflect.Value, path []string) {
	switch {
	case n.kind != mapNode:
		d.fail(path, errors.New("must be a map, written as name: value"))
	case into.Kind() == reflect.Struct:
		d.decodeFields(n, into, path)
	default:
		into.Set(reflect.MakeMapWithSize(into.Type(), len(n.entries)))
		for _, e := range n.entries {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(e.node, value, below(path, e.key))
			into.SetMapIndex(reflect.ValueOf(e.key), value)
		}
	}
}

func (d *decoder) decodeFields(n *node, into reflect.Value, path []string) {
	var names []string
	var indexes [][]int
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names, indexes = append(names, name), append(indexes, field.Index)
		}
	}
	for _, e := range n.entries {
		if i := slices.Index(names, e.key); i >= 0 {
			d.decode(e.node, into.FieldByIndex(indexes[i]), below(path, e.key))
		} else if len(path) > 0 || !strings.HasPrefix(e.key, "x-") { // a home for anchors
			d.fail(below(path, e.key), unknownSetting(e.key, names))
		}
	}
}

func unknownSetting(name string, known []string) error {
	if guess := spelling.DidYouMean(name, known); guess != "" {
		return errors.New("unknown setting" + guess)
	}
	return errors.New("unknown setting; those here are " + strings.Join(known, ", "))
}

func (d *decoder) decodeList(n *node, into reflect.Value, path []string) {
	if n.kind != listNode {
		d.fail(path, errors.New("must be a list, written as [a, b]"))
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(n.entries), len(n.entries)))
	for i, e := range n.entries {
		d.decode(e.node, into.Index(i), below(path, e.key))
	}
}

// What zero means. For any other number or time it is an error, since it would be taken for unset.
var (
	zeroIsNone = []string{
		"retries", "concurrency", "max_calls_per_run", "max_duration", "retention", "read_retention", "write_retention",
	}
	zeroIsInstant = []string{"grace", "backoff", "max_wait", "repeat_window"}

	errZero = errors.New("must be more than zero")
)

func (d *decoder) decodeScalar(n *node, into reflect.Value, path []string) error {
	if n.kind > textNode {
		return errNotScalar
	}
	text, err := d.expand(n.text, path)
	if err != nil {
		return err
	}
	name, word := path[len(path)-1], strings.ToLower(strings.TrimSpace(text))
	switch into.Kind() {
	case reflect.String:
		// A string with a type of its own is one of a few words, as twins is.
		if into.Type() != reflect.TypeFor[string]() || name == "twins" && !inFreeMap(path) {
			text = word
		}
		into.SetString(text)
	case reflect.Bool:
		truth := slices.Index([]string{"false", "no", "off", "true", "yes", "on"}, word)
		if truth < 0 {
			return errors.New("must be true or false")
		}
		into.SetBool(truth >= 3)
	case reflect.Float64:
		number, err := strconv.ParseFloat(strings.ReplaceAll(word, "_", ""), 64)
		if err != nil {
			return errors.New("must be a number, such as 5000 or 49.95")
		}
		into.SetFloat(number)
	default:
		number, err := readNumber(strings.TrimSpace(text), into.Interface())
		if err == nil && number == 0 && slices.Contains(zeroIsInstant, name) {
			number = int64(tools.Instant)
		} else if err == nil && number == 0 && !slices.Contains(zeroIsNone, name) {
			err = errZero
		}
		into.SetInt(number)
		return err
	}
	return nil
}

func (d *decoder) decodeTime(n *node, into *time.Time, path []string) error {
	if n.kind > textNode {
		return errNotScalar
	}
	text, err := d.expand(n.text, path)
	if err != nil {
		return err
	}
	*into, err = ParseTime(text, time.UTC)
	if err != nil || into.IsZero() {
		return errors.New("must be a date or a time, such as 2027-06-01 or 2027-06-01T09:00:00+02:00")
	}
	return nil
}

// ParseTime reads a date or a time as people write one. One that names no zone is in the given one.
func ParseTime(text string, zone *time.Location) (t time.Time, err error) {
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		t, err = time.ParseInLocation(layout, text, zone)
		if err == nil {
			break
		}
	}
	return t, err
}

func readNumber(text string, like any) (int64, error) {
	switch like.(type) {
	case tools.Duration:
		var d tools.Duration
		err := d.UnmarshalText([]byte(text))
		return int64(d), err
	case tools.Size:
		size, err := tools.ParseSize(text)
		return int64(size), err
	}
	number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	if err != nil || number < 0 {
		return 0, fmt.Errorf("must be a whole number from 0 to %d", math.MaxInt32)
	}
	return number, nil
}
