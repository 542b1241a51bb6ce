package tools

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/spelling"
)

// SettingError is a fault in one setting. Its path lets the reader of a file give the line.
type SettingError struct {
	// Path holds the names, and the indexes in lists, that lead to the setting.
	Path []string
	Err  error
}

func (e *SettingError) Error() string {
	if len(e.Path) == 0 {
		return e.Err.Error()
	}
	return strings.Join(e.Path, ".") + ": " + e.Err.Error()
}

func (e *SettingError) Unwrap() error { return e.Err }

// Under returns err as a *SettingError below the given path, or nil for nil.
func Under(err error, path ...string) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*SettingError](err); ok {
		return &SettingError{slices.Concat(path, inner.Path), inner.Err}
	}
	return &SettingError{path, err}
}

// settingf makes an error at a path that is written with dots.
func settingf(path, format string, args ...any) error {
	return Under(fmt.Errorf(format, args...), strings.Split(path, ".")...)
}

// OneOf returns a *SettingError unless the setting is unset or one of those allowed.
func OneOf[T ~string](setting string, got T, allowed ...T) error {
	if got == "" || slices.Contains(allowed, got) {
		return nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return settingf(setting, "must be one of %s%s", strings.Join(names, ", "), spelling.DidYouMean(string(got), names))
}

const day = 24 * time.Hour

// Instant stands for a time that was set to zero, since a zero Duration is one that was left unset.
const Instant Duration = 1

var (
	leadingDays = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)d(.*)$`)
	// After a larger unit, as in 1H30M, an M can only be minutes.
	leadingCapitalM = regexp.MustCompile(`^\+?([0-9]*\.?[0-9]+)\.?M(?:[^sS]|$)`)
)

// ErrMinutesOrMonths is the fault in a time such as 6M.
var ErrMinutesOrMonths = errors.New("a capital M could mean minutes or months")

func checkCapitalM(written string) error {
	parts := leadingCapitalM.FindStringSubmatch(written)
	if parts == nil {
		return nil
	}
	count, _ := strconv.ParseFloat(parts[1], 64)
	return fmt.Errorf("%w: write %gm for minutes, or %.6gd for months of 30 days", ErrMinutesOrMonths, count, 30*count)
}

// UnmarshalText reads Go's form of a duration, which may start with days.
func (d *Duration) UnmarshalText(text []byte) error {
	written := strings.ReplaceAll(string(text), " ", "")
	if err := checkCapitalM(written); err != nil {
		return err
	}
	written = strings.ToLower(written)
	var inDays time.Duration
	var daysErr error
	if parts := leadingDays.FindStringSubmatch(written); parts != nil {
		inDays, daysErr = time.ParseDuration(parts[1] + "h")
		written = "0s" + parts[2]
	}
	rest, err := time.ParseDuration(written)
	if err != nil || daysErr != nil || rest < 0 || rest > maxDuration || inDays > (maxDuration-rest)/24 {
		return errors.New("must be a time with a unit, such as 500ms, 30s, 5m, 2h or 7d, and at most 36500d")
	}
	*d = Duration(24*inDays + rest)
	return nil
}

// maxDuration leaves room to add times without overflow.
const maxDuration = 36500 * day

// MarshalText writes the form that UnmarshalText reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	switch span := time.Duration(d); {
	case d <= Instant:
		return "0s"
	case span > day && span%day == 0:
		return strconv.Itoa(int(span/day)) + "d"
	case span%time.Hour == 0:
		return strings.TrimSuffix(span.String(), "0m0s")
	case span%time.Minute == 0:
		return strings.TrimSuffix(span.String(), "0s")
	default:
		return span.String()
	}
}

var sizeForm = regexp.MustCompile(`^([0-9]{1,12}(?:\.[0-9]{1,6})?) *(?:([km])i?)?b?$`)

// ParseSize reads a number of bytes, KB or MB, where a KB is 1,024 bytes.
func ParseSize(text string) (Size, error) {
	if parts := sizeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); parts != nil {
		size, _ := new(big.Rat).SetString(parts[1])
		size.Mul(size, big.NewRat(map[string]int64{"": 1, "k": 1 << 10, "m": 1 << 20}[parts[2]], 1))
		return Size(min(new(big.Int).Quo(size.Num(), size.Denom()).Int64(), math.MaxInt32)), nil
	}
	return 0, errors.New("must be a size, such as 65536, 64KB or 2MB")
}
