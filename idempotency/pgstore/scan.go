package pgstore

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
)

// A page ends after looking at scanWindow rows or on reaching pageBytes, however few it holds.
const (
	scanWindow = 20_000
	pageBytes  = 4 << 20
)

// scan reads a table's records in the order of their positions.
type scan struct {
	table, view, position string // names in SQL
	positionSize          int
	backwards             bool
	since, until          time.Time
	through               []byte // the last position that may be read, if there is one
	call                  []byte // of entries
	// terms has the most selective first. The scan uses the index of the first that has one.
	terms  []wantedTerm
	noUser bool   // only the rows that have none
	digits []byte // only the calls that may hold these
	size   int
	token  string
}

type wantedTerm struct {
	column string
	term   int32
}

// useView has the scan find its rows through a view of its table, which must be indexed for text.
func (s *scan) useView(view, text string) {
	s.view, s.terms = view, slices.Insert(s.terms, 0, wantedTerm{"found_by", term(text)})
}

func tokenOf(position []byte) string { return base64.RawURLEncoding.EncodeToString(position) }

// list returns one page of the records that match. An item's unread texts count towards the page's bytes.
func list[T any](
	ctx context.Context, store *Store, s *scan, decode func([]byte) (T, error), matches func(T) bool, unread func(T) int,
) (page idempotency.Page[T], err error) {
	resume, err := base64.RawURLEncoding.DecodeString(s.token)
	if err != nil || s.token != "" && len(resume) != s.positionSize {
		return page, idempotency.ErrPageToken
	}
	err = store.read(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		page = idempotency.Page[T]{}
		// In one snapshot, a row that was found cannot move before it is fetched.
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(pgx.Tx) error {
			positions, last, err := s.find(ctx, conn, resume)
			page.Next = tokenOf(last)
			if err != nil || len(positions) == 0 {
				return err
			}
			fetch := fmt.Sprintf(`SELECT record FROM %s WHERE %s = ANY($1) ORDER BY %s`, s.table, s.position, s.order())
			found, _ := conn.Query(ctx, fetch, positions)
			page.Items, err = pgx.CollectRows(found, decoding(decode))
			if n := fitting(page.Items, unread); n < len(page.Items) {
				page.Items, page.Next = page.Items[:n], tokenOf(positions[n-1])
			}
			return err
		})
	})
	if s.digits != nil && page.Next != "" {
		next, _ := base64.RawURLEncoding.DecodeString(page.Next) // tokenOf wrote it
		page.Reached = timeOf(next)
	}
	page.Items = slices.DeleteFunc(page.Items, func(item T) bool { return !matches(item) })
	return page, err
}

// fitting returns how many of the items a page has room for, which is at least one.
func fitting[T any](items []T, size func(T) int) (n int) {
	for bytes := 0; n < len(items) && bytes < pageBytes; n++ {
		bytes += size(items[n])
	}
	return n
}

// find returns the positions of a page's rows and, unless the scan reached its end, the position to resume after.
func (s *scan) find(ctx context.Context, conn *pgx.Conn, resume []byte) (positions [][]byte, last []byte, err error) {
	query, arguments := s.query(resume)
	found, _ := conn.Query(ctx, query, arguments...)
	defer found.Close()
	for bytes := 0; found.Next(); {
		if len(positions) == s.size || bytes >= pageBytes {
			return positions, positions[len(positions)-1], nil
		}
		var position []byte
		var hit bool
		var n, size int
		if err := found.Scan(&position, &hit, &n, &size); err != nil {
			return nil, nil, err
		}
		if hit {
			positions, bytes = append(positions, position), bytes+size
		}
		if n == scanWindow {
			last = position
		}
	}
	return positions, last, found.Err()
}

func (s *scan) order() string {
	if s.backwards {
		return s.position + " DESC"
	}
	return s.position
}

// query selects the rows of the window that have every term, and its last row whether or not it has.
func (s *scan) query(resume []byte) (query string, arguments []any) {
	bounds, hits := []string{"true"}, []string{"true"}
	require := func(clauses *[]string, test string, value any) {
		arguments = append(arguments, value)
		push(clauses, fmt.Sprintf("%s $%d", test, len(arguments)))
	}
	if s.noUser {
		push(&hits, "for_user = 0")
	}
	if s.call != nil {
		require(&bounds, "call =", s.call)
	}
	for _, t := range s.terms {
		if t.term > 0 && len(bounds) == 1 {
			require(&bounds, t.column+" =", t.term)
		} else if t.term != 0 {
			require(&hits, t.column+" =", t.term)
		}
	}
	if s.digits != nil {
		arguments = append(arguments, s.digits, []byte(idempotency.EscapedASCII))
		push(&hits, fmt.Sprintf(mayHoldDigits, len(arguments)-1, len(arguments)))
	}
	require(&bounds, s.position+" >=", firstAt(s.since))
	if !s.until.IsZero() {
		require(&bounds, s.position+" <", firstAt(s.until))
	}
	if s.through != nil {
		require(&bounds, s.position+" <=", s.through)
	}
	if len(resume) > 0 && s.backwards {
		require(&bounds, s.position+" <", resume)
	} else if len(resume) > 0 {
		require(&bounds, s.position+" >", resume)
	}
	return fmt.Sprintf(`
		SELECT * FROM (
			SELECT %[1]s, %[2]s AS hit, row_number() OVER (ORDER BY %[3]s ROWS UNBOUNDED PRECEDING) AS n,
				octet_length(record)
			FROM %[4]s WHERE %[5]s ORDER BY %[3]s LIMIT %[6]d) scanned
		WHERE hit OR n = %[6]d ORDER BY %[3]s LIMIT $%[7]d`,
		s.position, strings.Join(hits, " AND "), s.order(), cmp.Or(s.view, s.table),
		strings.Join(bounds, " AND "), scanWindow, len(arguments)+1,
	), append(arguments, min(s.size, scanWindow)+1)
}

// leastDigits is how many rule out nearly all calls.
const leastDigits = 4

// digitsOf returns what the database sifts by, or nil. Folding a record's case there costs more than reading it out.
func digitsOf(sieve *idempotency.Sieve) []byte {
	if sieve == nil || len(sieve.Digits) < leastDigits {
		return nil
	}
	return []byte(sieve.Digits)
}

// mayHoldDigits is the test of a call's row, given the numbers of the parameters for the digits and for an escape.
const mayHoldDigits = `(position($%d::bytea IN record) > 0 OR position($%d::bytea IN record) > 0
	OR id IN (SELECT call FROM toolgate_texts))`
