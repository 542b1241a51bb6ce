package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/toolgate/toolgate/bench/preload"
	"github.com/toolgate/toolgate/bench/report"
)

// daysStored is how long the stored calls are taken to have come over, which says how many the last day has.
const daysStored = 30

func (f *fullStore) search(ctx context.Context) error {
	for _, back := range []int{f.calls / daysStored, f.calls} {
		var times []time.Duration
		for range f.rounds {
			began := time.Now()
			if err := f.findOrder(ctx, f.calls-back); err != nil {
				return err
			}
			times = append(times, time.Since(began))
		}
		f.add(fmt.Sprintf("finding an order by text, %s calls back", report.Number(back)), "%s", report.Millis(report.Median(times)))
	}
	return nil
}

// findOrder pages on until it finds the nth stored call.
func (f *fullStore) findOrder(ctx context.Context, n int) error {
	wanted := preload.Call(n)
	for token := ""; ; {
		var page struct {
			Calls []storedCall `json:"calls"`
			Next  string       `json:"next_page_token"`
		}
		query := url.Values{"text": {wanted.Order.String()}, "page_token": {token}}
		err := f.system.FetchJSON(ctx, http.MethodGet, "/v1/calls?"+query.Encode(), &page)
		switch {
		case err != nil:
			return err
		case len(page.Calls) == 1 && page.Calls[0].Key == wanted.Key:
			return nil
		case page.Next == "" || len(page.Calls) > 0:
			return fmt.Errorf("a search for %s found %v", wanted.Order, page.Calls)
		}
		token = page.Next
	}
}

func (f *fullStore) writesDuringSearch(ctx context.Context) error {
	var ratios []float64
	for range f.rounds {
		calm, err := f.live(ctx, f.system)
		if err != nil {
			return err
		}
		busy, err := f.liveDuring(ctx, func(ctx context.Context) error { return f.findOrder(ctx, 0) })
		if err != nil {
			return err
		}
		ratios = append(ratios, busy.Rate()/calm.Rate())
	}
	f.add("writes a second during a search by text", "%s that before", report.Ratio(report.Median(ratios)))
	return nil
}
