package console

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
)

func (c *Console) listEntries(v *visit, query ledger.Query) (listing[ledger.Entry], error) {
	return list(v, "page", func(token string) ([]ledger.Entry, string, error) {
		query.PageSize, query.PageToken = pageSize, token
		found, err := c.Admin.Entries(v.Context(), v.who, query)
		return found.Entries, found.Next, err
	})
}

// ledgerQueries returns queries that together select what the form asks for, which no one query can:
// a name finds both what it did and what was done to its calls, and a tool also finds the pausing of all tools.
func (v *visit) ledgerQueries() ([]ledger.Query, error) {
	since, until, err := v.period()
	query := ledger.Query{
		Kind: ledger.Kind(v.field("kind")), Actor: v.field("actor"), Agent: v.field("agent"), Call: v.field("call"),
		Tool: v.field("tool"), Run: v.field("run"), Key: v.field("key"), Status: v.field("status"), Code: v.field("code"),
		User: v.field("user"), Action: v.field("action"), Since: since, Until: until, NewestFirst: true,
	}
	queries := []ledger.Query{query}
	if query.Tool != "" && cmp.Or(query.Kind, ledger.Configured) == ledger.Configured {
		query.Tool, query.Kind = settings.AllGuarded, ledger.Configured
		queries = append(queries, query)
	}
	who := v.field("who")
	if who == "" {
		return queries, err
	}
	var both []ledger.Query
	for _, query := range queries {
		byActor, byAgent := query, query
		byActor.Actor, byAgent.Agent = who, who
		both = append(both, byActor, byAgent)
	}
	return both, err
}

func (c *Console) ledger(v *visit) (page, error) {
	queries, err := v.ledgerQueries()
	if err != nil {
		return page{}, err
	}
	var found listing[ledger.Entry]
	if len(queries) == 1 {
		found, err = c.listEntries(v, queries[0])
	} else {
		found, err = list(v, "page", func(before string) ([]ledger.Entry, string, error) { return c.mergedPage(v, queries, before) })
	}
	return page{"ledger", "ledger", "Ledger", found}, err
}

// mergedPage's token is the time before which it starts, so a page never ends between two entries of one moment.
func (c *Console) mergedPage(v *visit, queries []ledger.Query, before string) (entries []ledger.Entry, next string, err error) {
	for i := range queries {
		queries[i].PageSize = pageSize + 1
		if before == "" {
			continue
		}
		if queries[i].Until, err = time.Parse(time.RFC3339Nano, before); err != nil {
			return nil, "", fmt.Errorf("%w: that is not a page of this search", errors.ErrInvalid)
		}
	}
	for entry, err := range c.Admin.MergedEntries(v.Context(), v.who, queries) {
		if err != nil {
			return nil, "", err
		}
		if len(entries) >= pageSize && entry.Time.Before(entries[len(entries)-1].Time) {
			return entries, entries[len(entries)-1].Time.UTC().Format(time.RFC3339Nano), nil
		}
		entries = append(entries, *entry)
	}
	return entries, "", nil
}

// downloadLedger serves all that a search finds, oldest first.
func (c *Console) downloadLedger(w http.ResponseWriter, v *visit) error {
	queries, err := v.ledgerQueries()
	if err != nil {
		return err
	}
	for i := range queries {
		queries[i].NewestFirst = false
	}
	format := cmp.Or(v.field("format"), "jsonl")
	out, err := ledger.NewWriter(format, w)
	if err != nil {
		return fmt.Errorf("%w: %w", errors.ErrInvalid, err)
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="ledger.`+format+`"`)
	for entry, err := range c.Admin.MergedEntries(v.Context(), v.who, queries) {
		if err == nil {
			err = out.Write(entry)
		}
		if err != nil {
			panic(http.ErrAbortHandler) // so that the browser does not take a part for the whole
		}
	}
	_ = out.Flush() // the browser may have gone
	return nil
}
