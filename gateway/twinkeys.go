package gateway

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/schema"
)

// digests are the forms of a call's arguments, but for its identities, by which it is compared with others.
type digests struct {
	// exact has them as repaired and as received, and bare without a function's defaults, if it has any.
	exact, bare [][16]byte
	// These are as in idempotency.TwinKeys.
	equal, similar [][16]byte
}

// prepareTwins works out the keys under which later calls find this one, and under which it looks for earlier ones.
// It also looks under each name and identity that its tool has had, and under the digests of format 1.
func (a *admission) prepareTwins(arguments schema.Arguments, received [16]byte) {
	call, twins := &a.draft, &a.twins
	d := digests{exact: slices.Compact([][16]byte{arguments.Digest, received})}
	twins.Exact = []idempotency.IndexKey{call.ArgsKey}
	if !call.ReceivedKey.IsZero() {
		twins.Exact = append(twins.Exact, call.ReceivedKey)
	}
	for _, key := range a.storeKeys.Former() {
		twins.Exact = append(twins.Exact, keysOf(key, call.Agent, "", call.Tool, d.exact)...)
	}
	if a.fault != nil {
		return
	}
	defaults := a.defaults()
	if defaults != nil {
		call.SchemaKey = a.storeKeys.Own().ByArguments("", "", "", defaults.Digest())
	}
	bare := defaults.WithoutDefaults(arguments)
	d.equal = arguments.EqualDigests()
	if bare.Certain != nil {
		d.bare, d.equal = [][16]byte{bare.Certain.Digest}, append(d.equal, bare.Certain.EqualDigests()...)
		twins.Bare = keysOf(a.storeKeys.Own(), call.Agent, "", call.Tool, d.bare)
		call.BareKey = twins.Bare[0]
	}
	if bare.Likely != nil {
		d.similar = bare.Likely.EqualDigests()
	}
	d.equal = append(d.equal, a.prepareModelArguments(cmp.Or(bare.Certain, &arguments))...)
	history := a.g.records.Settings.Current().HistoryOf(a.tool)
	for _, name := range history.Was {
		twins.Bare = append(twins.Bare, keysOf(a.storeKeys.Own(), call.Agent, "", name, d.bare)...)
		for _, key := range a.storeKeys.All() {
			twins.Exact = append(twins.Exact, keysOf(key, call.Agent, "", name, d.exact)...)
		}
	}
	if !a.tool.SkipsTwinCheck() || a.tool.Approval != "" || a.spending.mayAskApproval() { // else it has no denials either
		a.prepareRules(arguments, d, history)
	}
}

// prepareRules gives the candidate what the four rules need.
func (a *admission) prepareRules(arguments schema.Arguments, d digests, history settings.History) {
	call, twins := &a.draft, &a.twins
	twins.Guarded, twins.RepeatOf, twins.Continues = !a.tool.SkipsTwinCheck(), call.RepeatOf, a.request.Continues
	if twins.Guarded {
		twins.Window = time.Duration(a.tool.RepeatWindow)
	}
	a.ownKeys = a.keysUnder(a.storeKeys.Own(), a.tool.Name, arguments, d, settings.IdentityOf(a.tool))
	twins.Keys = a.ownKeys
	twins.HasIdentity = len(a.ownKeys.Identity) > 0
	if twins.HasIdentity || !twins.Guarded {
		// Rule 4 is off for it, though it still meets the calls made before its tool had an identity.
		a.ownKeys.Reworded = nil
	}

	identityChanged := len(history.Identities) > 1 || len(history.Identities) == 1 && len(a.tool.Identity) == 0
	for _, key := range a.storeKeys.All() {
		if identityChanged || key != a.storeKeys.Own() {
			twins.Keys = twins.Keys.With(a.keysUnder(key, a.tool.Name, arguments, d, history.Identities...))
		}
		for _, name := range history.Was {
			twins.Keys = twins.Keys.With(a.keysUnder(key, name, arguments, d, history.Identities...))
		}
	}
	if a.origin == queuedCall {
		twins.Keys = twins.Keys.With(call.Twins)
	}
}

func keysOf(key idempotency.StoreKey, agent, user, tool string, digests [][16]byte) (keys []idempotency.IndexKey) {
	for _, digest := range digests {
		keys = append(keys, key.ByArguments(agent, user, tool, digest))
	}
	return keys
}

// keysUnder returns the call's keys for one name of its tool.
func (a *admission) keysUnder(
	key idempotency.StoreKey, tool string, arguments schema.Arguments, d digests, identities ...settings.Identity,
) (keys idempotency.TwinKeys) {
	call := &a.draft
	keys.Equal = keysOf(key, call.Agent, call.User, tool, d.equal)
	keys.Similar = keysOf(key, call.Agent, call.User, tool, d.similar)
	for _, identity := range identities {
		agent, user := call.Agent, call.User
		switch identity.Scope {
		case tools.TokenScope:
			user = ""
		case tools.AllScope:
			agent, user = "", ""
		}
		same := a.defaults().IdentityDigests(arguments, identity.Paths)
		keys.Identity = append(keys.Identity, keysOf(key, agent, user, tool, same)...)
	}
	if conversation, ok := a.conversation(); ok {
		keys.Reworded = []idempotency.IndexKey{idempotency.ByConversation(call.Agent, call.User, tool, conversation)}
	}
	return keys
}

// conversation names the calls among which one may be another's job in other words. With no run, the user stands in for it.
func (a *admission) conversation() (name string, ok bool) {
	call := &a.draft
	switch {
	// An editor that gives up on a call often restarts the process.
	case call.Inferred && strings.HasPrefix(call.Run, ProcessRun):
		return "folder:" + a.request.Folder, true
	case call.Anonymous():
		return "", a.request.OverMCP
	}
	return call.Run, true
}
