package gateway

import (
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/schema"
)

// prepareTwins works out the keys under which later calls find this one, and under which it looks for earlier ones.
// It also looks under each name and identity that its tool has had, and under the digests of format 1.
func (a *admission) prepareTwins(arguments schema.Arguments, received [16]byte) {
	call, twins := &a.draft, &a.twins
	twins.Exact = []idempotency.IndexKey{call.ArgsKey}
	if !call.ReceivedKey.IsZero() {
		twins.Exact = append(twins.Exact, call.ReceivedKey)
	}
	for _, key := range a.storeKeys.Former() {
		a.addExact(key, call.Tool, arguments.Digest, received)
	}
	if a.fault != nil {
		return
	}
	bare, hasDefaults := a.tool.WithoutDefaults(arguments)
	if hasDefaults {
		a.addBare(bare.Digest)
	}
	if a.tool.SkipsTwinCheck() && a.tool.Approval == "" && !a.spending.mayAskApproval() { // it has no denials either
		return
	}
	twins.Guarded, twins.RepeatOf, twins.Continues = !a.tool.SkipsTwinCheck(), call.RepeatOf, a.request.Continues
	if twins.Guarded {
		twins.Window = time.Duration(a.tool.RepeatWindow)
	}
	equal := arguments.EqualDigests()
	if hasDefaults {
		equal = append(equal, bare.EqualDigests()...)
	}
	a.ownKeys = a.keysUnder(a.storeKeys.Own(), a.tool.Name, arguments, equal, settings.IdentityOf(a.tool))
	twins.Keys = a.ownKeys
	twins.HasIdentity = len(a.ownKeys.Identity) > 0
	if twins.HasIdentity || !twins.Guarded {
		// Rule 4 is off for it, though it still meets the calls made before its tool had an identity.
		a.ownKeys.Reworded = nil
	}

	history := a.g.records.Settings.Current().HistoryOf(a.tool)
	identityChanged := len(history.Identities) > 1 || len(history.Identities) == 1 && len(a.tool.Identity) == 0
	for _, key := range a.storeKeys.All() {
		if identityChanged || key != a.storeKeys.Own() {
			twins.Keys = twins.Keys.With(a.keysUnder(key, a.tool.Name, arguments, equal, history.Identities...))
		}
		for _, name := range history.Was {
			twins.Keys = twins.Keys.With(a.keysUnder(key, name, arguments, equal, history.Identities...))
			a.addExact(key, name, arguments.Digest, received)
		}
	}
	if a.origin == queuedCall {
		twins.Keys = twins.Keys.With(call.Twins)
	}
}

// addExact has the call match those with exactly its arguments, as repaired or as received, under one name of its tool.
func (a *admission) addExact(key idempotency.StoreKey, tool string, repaired, received [16]byte) {
	for _, digest := range slices.Compact([][16]byte{repaired, received}) {
		a.twins.Exact = append(a.twins.Exact, key.ByArguments(a.draft.Agent, "", tool, digest))
	}
}

// addBare has a function's call match those that differ from it only in their defaults.
func (a *admission) addBare(digest [16]byte) {
	call, key := &a.draft, a.storeKeys.Own()
	call.BareKey = key.ByArguments(call.Agent, "", call.Tool, digest)
	a.twins.Bare = []idempotency.IndexKey{call.BareKey}
	for _, name := range a.g.records.Settings.Current().HistoryOf(a.tool).Was {
		a.twins.Bare = append(a.twins.Bare, key.ByArguments(call.Agent, "", name, digest))
	}
}

// keysUnder returns the call's keys for one name of its tool.
func (a *admission) keysUnder(
	key idempotency.StoreKey, tool string, arguments schema.Arguments, equal [][16]byte, identities ...settings.Identity,
) (keys idempotency.TwinKeys) {
	call := &a.draft
	for _, digest := range equal {
		keys.Equal = append(keys.Equal, key.ByArguments(call.Agent, call.User, tool, digest))
	}
	for _, identity := range identities {
		agent, user := call.Agent, call.User
		switch identity.Scope {
		case tools.TokenScope:
			user = ""
		case tools.AllScope:
			agent, user = "", ""
		}
		for _, digest := range arguments.IdentityDigests(identity.Paths) {
			keys.Identity = append(keys.Identity, key.ByArguments(agent, user, tool, digest))
		}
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
