// Package toolgatev1 is toolgate's API: the generated messages and services, and their REST routes.
package toolgatev1

import _ "embed"

// RoutesYAML is the file that gives each method its REST route.
//
//go:embed routes.yaml
var RoutesYAML []byte
