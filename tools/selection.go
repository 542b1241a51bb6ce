package tools

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/spelling"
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
	err := cmp.Or(OneOf("twins", s.Twins, refuseTwins, allowTwins), Under(checkOverride(s.Defaults), "defaults"))
	if err != nil {
		return err
	}
	if s.Defaults.Was != "" {
		return settingf("defaults.was", "belongs to one tool: give it under tools")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		if err := checkOverride(s.Tools[name]); err != nil {
			return Under(err, "tools", name)
		}
	}
	return nil
}

// overrideName stands for the tools that an upstream's defaults or overrides will apply to.
const overrideName = "override"

func checkOverride(def Definition) error {
	switch {
	case def.HTTP != nil:
		return settingf("http", "an upstream's tool is called through that upstream")
	case def.Function != nil:
		return settingf("function", "an upstream's tool is called through that upstream")
	case def.Command != nil:
		return settingf("command", "an upstream's tool is called through that upstream")
	}
	def.Effect = cmp.Or(def.Effect, errors.Read) // the upstream has yet to say
	_, err := Compile(overrideName, def, nil)
	return err
}

// Compile makes tools of the offers that the selection includes. Settings come from the tool's
// override, else the defaults, else the offer. A bad offer is skipped, and the others go on.
// The list of tools is never nil.
func (s Selection) Compile(source string, offers []Offer) (compiled []*Tool, skipped []Skipped) {
	if err := s.unusedDefault(offers); err != nil {
		return []*Tool{}, []Skipped{{Name: "*", Reason: err.Error(), Fault: err}}
	}
	offered := make(map[string]bool, len(offers))
	for _, offer := range offers {
		offered[offer.Name] = true
	}
	misses, meant := s.unmatchedNames(offered)
	compiled = make([]*Tool, 0, len(offers))
	for _, offer := range offers {
		first := offered[offer.Name]
		delete(offered, offer.Name)
		if !s.Includes(offer) {
			continue
		}
		skip := func(reason string, fault error) { skipped = append(skipped, Skipped{offer.Name, reason, fault}) }
		if !first || offer.Name == "" {
			skip("its name is empty, or taken by an earlier tool of this upstream", nil)
		} else if slip := meant[offer.Name]; slip != "" {
			skip(fmt.Sprintf("the settings for %q seem meant for it: correct or remove them", slip), nil)
		} else if t, err := s.compile(source, offer); err != nil {
			skip(err.Error(), s.operatorFault(offer, err))
		} else {
			compiled = append(compiled, t)
		}
	}
	return compiled, append(skipped, misses...)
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
	def, defaults, override := offer.Definition, s.defaultsFor(offer), s.Tools[offer.Name]
	def.Twins = cmp.Or(s.Twins, def.Twins)
	overlay(reflect.ValueOf(&def).Elem(), reflect.ValueOf(defaults))
	if cmp.Or(override.Effect, def.Effect, errors.Write) == errors.Write {
		def.Retry = Retry{} // a default is for the tools that may be retried
	}
	if override.Result != "" || def.Result != "" {
		def.OutputSchema = defaults.OutputSchema // the upstream's own describes the whole result
	}
	if len(override.Identity) > 0 && len(defaults.Identity) == 0 {
		def.RepeatWindow = 0 // only the tool's own window shortens that of its identity
	}
	overlay(reflect.ValueOf(&def).Elem(), reflect.ValueOf(override))
	def.Sensitive = union(defaults.Sensitive, override.Sensitive)
	if len(defaults.Fixed) > 0 {
		def.Fixed = defaults.Fixed
		maps.Copy(def.Fixed, override.Fixed)
	}

	t := &Tool{Name: discoveredName(offer.Name), Definition: def, Source: source}
	t.UpstreamName, t.Listing, t.Address = offer.Name, offer.Listing, cmp.Or(offer.Address, offer.Name)
	t.AppOnly = isAppOnly(offer.Listing)
	t.setSchemas(true)
	if err := t.compile(); err != nil || offer.Executor == nil {
		return t, err
	}
	executor, err := offer.Executor(t.Definition)
	t.SetExecutor(executor)
	return t, err
}

// defaultsFor leaves out the fixed and sensitive arguments, and the key argument, that an offer does not take.
// A sensitive one applies wherever the offer has it.
func (s Selection) defaultsFor(offer Offer) Definition {
	defaults := s.Defaults
	if len(defaults.hiddenArguments())+len(defaults.Sensitive) == 0 {
		return defaults
	}
	declared := offer.Definition.flatInput().Get("properties")
	defaults.Sensitive = offer.Definition.placesOf(defaults.Sensitive...)
	defaults.Fixed = maps.Clone(defaults.Fixed)
	maps.DeleteFunc(defaults.Fixed, func(name string, _ jsontext.Value) bool { return !declared.Has(name) })
	for name, value := range maps.Clone(defaults.Fixed) {
		// An OpenAPI parameter is renamed when the body has a field of its name.
		for _, place := range []string{"path_", "query_", "header_", "cookie_"} {
			if declared.Has(place + name) {
				defaults.Fixed[place+name] = value
			}
		}
	}
	if !declared.Has(defaults.KeyArgument) {
		defaults.KeyArgument = ""
	}
	return defaults
}

// unusedDefault reports a hidden or sensitive argument in the defaults that no offer takes. If it is a slip,
// the real argument would be the model's to set, or be shown.
func (s Selection) unusedDefault(offers []Offer) error {
	for _, name := range s.Defaults.hiddenArguments() {
		takes := func(offer Offer) bool { return offer.Definition.flatInput().Get("properties").Has(name) }
		if len(offers) > 0 && !slices.ContainsFunc(offers, takes) {
			return Under(fmt.Errorf("no tool of this upstream has the argument %q", name), "defaults")
		}
	}
	for _, path := range s.Defaults.Sensitive {
		takes := func(offer Offer) bool { return len(offer.Definition.placesOf(path)) > 0 }
		if len(offers) > 0 && !slices.ContainsFunc(offers, takes) {
			return Under(fmt.Errorf("no tool of this upstream has the argument %q", path), "defaults", "sensitive")
		}
	}
	return nil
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

func (s Selection) operatorFault(offer Offer, err error) error {
	if _, overridden := s.Tools[offer.Name]; overridden {
		return Under(err, "tools", offer.Name)
	}
	return nil
}

// unmatchedNames reports the names in the selection that nothing offers. A misspelt override or exclusion
// would leave a tool unguarded, so meant maps each tool that one seems to be for to the misspelling.
func (s Selection) unmatchedNames(offered map[string]bool) (skipped []Skipped, meant map[string]string) {
	names, meant := slices.Collect(maps.Keys(offered)), make(map[string]string)
	check := func(name, setting, step string) {
		if offered[name] || setting != "tools" && (strings.ContainsAny(name, "*?") || strings.HasPrefix(name, "tag:")) {
			return
		}
		err := fmt.Errorf("the upstream has no tool %q%s", name, spelling.DidYouMean(name, names))
		skipped = append(skipped, Skipped{name, err.Error(), Under(err, setting, step)})
		if near := spelling.Nearest(name, names); len(near) > 0 && setting != "include" && spelling.IsSlip(name, near[0]) {
			if _, overridden := s.Tools[near[0]]; !overridden {
				meant[near[0]] = name
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		check(name, "tools", name)
	}
	for i, name := range s.Include {
		check(name, "include", strconv.Itoa(i))
	}
	for i, name := range s.Exclude {
		check(name, "exclude", strconv.Itoa(i))
	}
	return skipped, meant
}
