package tools

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/schema"
)

// IdentityScope says among whose calls an identity holds.
type IdentityScope string

// The scopes, from the narrowest.
const (
	UserScope  IdentityScope = "user"
	TokenScope IdentityScope = "token"
	AllScope   IdentityScope = "all"
)

const allowTwins, refuseTwins = "allow", "refuse"

// SkipsTwinCheck reports whether the twin rules pass over this tool.
func (t *Tool) SkipsTwinCheck() bool { return !t.Effect.Guarded() || t.Twins == allowTwins }

// Destination says where the tool's requests go, whatever the tool is called. It may hold a secret.
func (t *Tool) Destination() string {
	switch {
	case t.Address != "":
		return t.Address
	case t.Function != nil:
		return "function " + t.Name
	case t.HTTP != nil:
		return strings.ToUpper(t.HTTP.Method) + " " + t.HTTP.URL + t.operation()
	case t.Command != nil:
		return ProgramAddress(t.Command.Argv, t.Command.Dir, t.Command.Env)
	}
	return t.Source + " " + t.upstreamName()
}

var hostInAddress = regexp.MustCompile(`^(?:[A-Z]* )?https?://(?:[^/?#\s]*@)?([^/?#\s"]+)`)

// noteDestination works out once what every claim records of it.
func (t *Tool) noteDestination() {
	t.DestinationDigest, t.Place = jsontree.TextDigest(t.Destination()), t.place()
	envelope := t.Envelope
	if t.HTTP != nil {
		envelope = EnvelopeOf(t.HTTP.KeyHeader, t.HTTP.Headers)
	}
	format := cmp.Or(t.KeyFormat, IDKeys)
	t.KeyScope = jsontree.TextDigest(fmt.Sprintf("%q %q %q %s", t.Destination(), t.KeyArgument, format, envelope))
}

// EnvelopeOf says under which header a key is sent, and beside which others, since one may name an account.
// It leaves out credentials, so that they can be rotated.
func EnvelopeOf(keyHeader string, headers map[string]string) string {
	plain := map[string]string{}
	for name, value := range headers {
		if !IsCredential(name) {
			plain[strings.ToLower(name)] = value
		}
	}
	return fmt.Sprintf("%q %q", strings.ToLower(keyHeader), plain)
}

func (t *Tool) place() string {
	switch host := hostInAddress.FindStringSubmatch(t.Destination()); {
	case host != nil:
		return strings.TrimSuffix(host[1], "[") // an MCP server's ProgramAddress follows its URL
	case t.Function != nil:
		return "the caller's own function"
	case t.Command != nil && len(t.Command.Argv) > 0:
		return "the program " + path.Base(t.Command.Argv[0])
	}
	return t.Source
}

// operation tells apart the tools of an API that has one URL for everything, as GraphQL and JSON-RPC do.
// It leaves out credentials, so that they can be rotated.
func (t *Tool) operation() string {
	fixed := map[string][16]byte{}
	for name, text := range t.Fixed {
		if !IsCredential(name) {
			value, _ := jsontree.Parse(string(text)) // the definition has been checked
			fixed[name] = value.Digest()
		}
	}
	if t.HTTP.Content == "" && len(fixed) == 0 {
		return ""
	}
	return fmt.Sprintf(" %q %x", t.HTTP.Content, fixed)
}

// ProgramAddress is the destination of a local program. It leaves out credentials, so that they can be rotated.
func ProgramAddress(argv []string, dir string, env map[string]string) string {
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(name, _ string) bool { return IsCredential(name) })
	return fmt.Sprintf("%q %q %q", argv, dir, env)
}

func (t *Tool) checkTwinSettings() error {
	if t.IdentityScope != "" && len(t.Identity) == 0 && !discovered(t.Source) && t.Name != overrideName {
		return settingf("identity_scope", "widens an identity, and the tool has none")
	}
	if t.Was != "" && t.Was == t.Name {
		return settingf("was", "is the tool's own name: give the name that it had before")
	}
	return cmp.Or(
		OneOf("twins", t.Twins, refuseTwins, allowTwins),
		OneOf("identity_scope", t.IdentityScope, UserScope, TokenScope, AllScope),
		t.checkIdentity(),
	)
}

// checkIdentity refuses a misspelt name, which would make different calls look like twins.
func (t *Tool) checkIdentity() error {
	for i, path := range t.Identity {
		at := "identity." + strconv.Itoa(i)
		if slices.Contains(t.Identity[:i], path) {
			return settingf(at, "%q is listed twice", path)
		}
		if fault := t.pathFault(t.input.Tree(), "", path); fault != "" {
			return settingf(at, "%s", fault)
		}
	}
	return nil
}

// pathFault says why the object that a schema describes, at a prefix of the arguments, can't have a dotted path.
func (t *Tool) pathFault(object jsontree.Value, prefix, path string) string {
	flat := schema.Flatten(t.input.Tree(), object)
	properties := flat.Get("properties")
	name, rest, dotted := strings.Cut(path, ".")
	switch types := schema.TypesOf(flat); {
	case len(types) > 0 && !slices.Contains(types, "object"):
		return fmt.Sprintf("%q is not an object, so a path can't reach inside it", strings.TrimSuffix(prefix, "."))
	case properties.Has(path):
		return ""
	case dotted && properties.Has(name):
		return t.pathFault(properties.Get(name), prefix+name+".", rest)
	}
	others := slices.DeleteFunc(properties.Names(), func(other string) bool { return slices.Contains(t.Identity, prefix+other) })
	if guess := spelling.DidYouMean(name, others); guess != "" || flat.Get("additionalProperties").Kind == 'f' {
		return fmt.Sprintf("the input schema has no argument %q%s", prefix+name, guess)
	}
	return ""
}
