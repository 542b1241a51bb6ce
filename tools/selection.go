package tools

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors"
)

// Skipped is an offered tool that can't be used, or a name in the selection that the upstream does not offer.
type Skipped struct {
	Name   string
	Reason string
	// Fault is set if the operator's settings are to blame. It is a *SettingError whose path starts at the selection.
	Fault error
}

// Validate finds the faults that show without the upstream's tools. An error is a *SettingError.
func (s Selection) Validate() error {
	if err := cmp.Or(OneOf("twins", s.Twins, refuseTwins, allowTwins), Under(checkOverride(s.Defaults), "defaults")); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		if err := checkOverride(s.Tools[name]); err != nil {
			return Under(err, "tools", name)
		}
	}
	return nil
}

func checkOverride(def Definition) error {
	switch {
	case def.HTTP != nil:
		return settingf("http", "an upstream's tool is called through that upstream")
	case def.Command != nil:
		return settingf("command", "an upstream's tool is called through that upstream")
	}
	def.Effect = cmp.Or(def.Effect, errors.Read) // the upstream has yet to say
	_, err := Compile("override", def, nil)
	return err
}

// Compile makes tools of the offers that the selection includes. Settings come from the tool's
// override, else the defaults, else the offer. One bad offer never costs another its place.
// The list of tools is never nil.
func (s Selection) Compile(source string, offers []Offer) (compiled []*Tool, skipped []Skipped) {
	compiled = make([]*Tool, 0, len(offers))
	offered := make(map[string]bool, len(offers))
	for _, offer := range offers {
		again := offered[offer.Name]
		offered[offer.Name] = true
		if !s.Includes(offer) {
			continue
		}
		if again || offer.Name == "" {
			skipped = append(skipped, Skipped{Name: offer.Name, Reason: "its name is empty, or taken by an earlier tool of this upstream"})
		} else if t, err := s.compile(source, offer); err != nil {
			skipped = append(skipped, Skipped{offer.Name, err.Error(), s.blame(offer, err)})
		} else {
			compiled = append(compiled, t)
		}
	}
	return compiled, append(skipped, s.unoffered(offered)...)
}

// Includes reports whether the selection takes an offer, by its name and tags.
func (s Selection) Includes(offer Offer) bool {
	selects := func(globs []string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool {
			if tag, byTag := strings.CutPrefix(glob, "tag:"); byTag {
				return slices.ContainsFunc(offer.Tags, func(own string) bool { return matches(tag, own) })
			}
			return matches(glob, offer.Name)
		})
	}
	return (s.Include == nil || selects(s.Include)) && !selects(s.Exclude)
}

func (s Selection) compile(source string, offer Offer) (*Tool, error) {
	def, override := offer.Definition, s.Tools[offer.Name]
	def.Twins = cmp.Or(s.Twins, def.Twins)
	overlay(reflect.ValueOf(&def).Elem(), reflect.ValueOf(s.Defaults))
	if cmp.Or(override.Effect, def.Effect, errors.Write) == errors.Write {
		def.Retry = Retry{} // a default is for the tools that may be retried
	}
	overlay(reflect.ValueOf(&def).Elem(), reflect.ValueOf(override))

	t := &Tool{Name: discoveredName(offer.Name), Definition: def, Source: source, UpstreamName: offer.Name, Listing: offer.Listing}
	t.input, t.output = newSchema(def.InputSchema, true), newSchema(def.OutputSchema, true)
	err := t.compile()
	if err == nil && offer.Executor != nil {
		t.Executor, err = offer.Executor(t.Definition)
	}
	return t, err
}

// overlay sets each field of a struct that is set in another, looking inside groups such as retry.
func overlay(dst, src reflect.Value) {
	for i := range src.NumField() {
		if field := src.Field(i); field.Kind() == reflect.Struct {
			overlay(dst.Field(i), field)
		} else if !field.IsZero() {
			dst.Field(i).Set(field)
		}
	}
}

func (s Selection) blame(offer Offer, err error) error {
	if _, overridden := s.Tools[offer.Name]; overridden {
		return Under(err, "tools", offer.Name)
	}
	return nil
}

// unoffered reports the overrides and exclusions that miss: each may leave a tool with less protection than was meant.
func (s Selection) unoffered(offered map[string]bool) (skipped []Skipped) {
	report := func(name string, path ...string) {
		if !offered[name] {
			err := fmt.Errorf("the upstream has no tool %q%s", name, DidYouMean(name, slices.Collect(maps.Keys(offered))))
			skipped = append(skipped, Skipped{name, err.Error(), Under(err, path...)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		report(name, "tools", name)
	}
	for setting, globs := range [][]string{s.Include, s.Exclude} {
		for i, glob := range globs {
			if !strings.ContainsAny(glob, "*?") && !strings.HasPrefix(glob, "tag:") {
				report(glob, []string{"include", "exclude"}[setting], strconv.Itoa(i))
			}
		}
	}
	return skipped
}
