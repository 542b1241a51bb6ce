package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
)

const (
	pageSize = 50
	// maxReads bounds the reads for one page. A store that has scanned long without a match returns an empty page.
	maxReads = 20
)

// listing is one page of a search.
type listing[T any] struct {
	Items []T
	Query url.Values
	// First and Next are the addresses of those pages, or empty.
	First, Next string
	// SearchedTo is how far back a search by text has come, if it has not ended.
	SearchedTo time.Time
}

// Exists reports whether the search has anything on this page, or may have on another.
func (l listing[T]) Exists() bool { return len(l.Items) > 0 || l.First != "" || l.Next != "" }

// Asks reports whether the query has any of the parameters, which are separated by spaces.
func (l listing[T]) Asks(parameters string) bool {
	return slices.ContainsFunc(strings.Fields(parameters), func(name string) bool { return l.Query.Get(name) != "" })
}

// Download is the address of the ledger's entries that the same query selects.
func (l listing[T]) Download(format string) string {
	query := maps.Clone(l.Query)
	query.Del("page")
	query.Set("format", format)
	return Prefix + "ledger/download?" + query.Encode()
}

// list reads the page whose token is in the query's parameter.
// A short page is shown as it is, since the store cut it to bound its bytes.
func list[T any](v *visit, parameter string, read func(token string) ([]T, string, error)) (l listing[T], err error) {
	token := v.field(parameter)
	l.Query = v.URL.Query()
	if token != "" {
		l.First = v.addressWith(parameter, "")
	}
	for range maxReads {
		l.Items, token, err = read(token)
		if err != nil || token == "" {
			return l, err
		}
		if len(l.Items) > 0 {
			break
		}
	}
	l.Next = v.addressWith(parameter, token)
	return l, nil
}

func (v *visit) addressWith(parameter, value string) string {
	query := v.URL.Query()
	query.Set(parameter, value)
	if value == "" {
		query.Del(parameter)
	}
	return (&url.URL{Path: v.URL.Path, RawQuery: query.Encode()}).String()
}

// period reads a search's since and until. The page's script adds the browser's zone, and with none they are in UTC.
func (v *visit) period() (since, until time.Time, err error) {
	since, sinceErr := v.moment("since")
	until, untilErr := v.moment("until")
	return since, until, cmp.Or(sinceErr, untilErr)
}

func (v *visit) moment(name string) (time.Time, error) {
	text := v.field(name)
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04"} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%w: %s must be a time in UTC, written like 2027-01-31T09:00", errors.ErrInvalid, name)
}
