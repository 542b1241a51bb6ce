package auth

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/idempotency"
)

// An app may call its user by any of a person's names, and an access token often has only the subject.
// This file keeps what a sign-in has shown of the other names, so that nobody approves their own call under one.

// aliasesSetting is the kind of setting that holds a person's aliases at their last sign-in. Its name is the subject.
const aliasesSetting = "aliases"

// Remember returns the setting that keeps the aliases of a person who has signed in.
func (p *Person) Remember() (idempotency.Setting, error) {
	value, err := json.Marshal(p.Aliases)
	return idempotency.Setting{Kind: aliasesSetting, Name: p.Subject, Value: string(value)}, err
}

// readAliases returns the aliases by subject. A person whose setting can't be read counts as never having signed in.
func readAliases(stored []idempotency.Setting) map[string][]string {
	bySubject := map[string][]string{}
	for _, setting := range stored {
		var aliases []string
		if setting.Kind == aliasesSetting && json.Unmarshal([]byte(setting.Value), &aliases) == nil {
			bySubject[setting.Name] = aliases
		}
	}
	return bySubject
}

// Recall returns a person with the aliases of their last sign-in too. The person may be nil.
func (t *Tokens) Recall(person *Person) *Person {
	if person == nil {
		return nil
	}
	remembered, hasSignedIn := t.aliases[person.Subject]
	if !hasSignedIn {
		return person
	}
	all := slices.Concat(person.Aliases, remembered)
	slices.Sort(all)
	recalled := *person
	recalled.Aliases, recalled.MayHideEmail = slices.Compact(all), false
	return &recalled
}

// Forget returns the changes that remove the aliases of whoever goes by a user's name.
func (t *Tokens) Forget(user string) (changes []idempotency.Setting) {
	for subject, aliases := range t.aliases {
		person := Person{Subject: subject, Aliases: aliases}
		if hasName(person.names(), user) {
			changes = append(changes, idempotency.Setting{Kind: aliasesSetting, Name: subject})
		}
	}
	return changes
}

// names lists what an app may call the person, who may be nil.
func (p *Person) names() []string {
	if p == nil {
		return nil
	}
	return append([]string{p.Subject}, p.Aliases...)
}

func hasName(names []string, user string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, user) })
}
