package cli

import "github.com/toolgate/toolgate/gateway"

// collect gathers up to limit items from the pages of a listing, or all of them if limit is 0.
// It also returns the token of the page after them.
func collect[T any](limit int, page func(size int32, token string) (items []T, next string, err error)) (all []T, next string, err error) {
	for {
		size := gateway.MaxPage
		if limit > 0 {
			size = min(size, limit-len(all))
		}
		var items []T
		if items, next, err = page(int32(size), next); err != nil {
			return nil, "", err
		}
		if all = append(all, items...); next == "" || limit > 0 && len(all) >= limit {
			return all, next, nil
		}
	}
}
