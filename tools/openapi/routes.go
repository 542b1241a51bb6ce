package openapi

import (
	"slices"
	"strings"
)

// routes maps a method and a path with one segment left open to the literals that fill it in a spec.
// With /users/{id} beside /users/all, the id "all" would call another operation, perhaps an excluded one.
type routes map[string][]string

func routesOf(endpoints []endpoint) routes {
	r := routes{}
	for _, e := range endpoints {
		segments := e.segments()
		for i, segment := range segments {
			if !strings.Contains(segment, "{") {
				key := e.openAt(segments, i)
				r[key] = append(r[key], segment)
			}
		}
	}
	return r
}

// taken returns the values of a path parameter that name another operation.
func (r routes) taken(e endpoint, parameter string) []string {
	segments := e.segments()
	if i := slices.Index(segments, "{"+parameter+"}"); i >= 0 {
		return r[e.openAt(segments, i)]
	}
	return nil
}

// maxSegments is far above any real path, and keeps the work on one in proportion to its length.
const maxSegments = 64

func (e endpoint) segments() []string { return strings.SplitN(e.path, "/", maxSegments) }

func (e endpoint) openAt(segments []string, i int) string {
	segments = slices.Clone(segments)
	segments[i] = "*"
	return e.method + pathPlaceholder.ReplaceAllString(strings.Join(segments, "/"), "{}")
}
