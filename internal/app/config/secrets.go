package config

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/tools"
)

// A secret is removed from every result, so taking a plain value for one damages data, and the
// opposite mistake leaks it. docs/configuration.md states the rule that this file applies.

// minUnnamed is the shortest value that counts as a secret by its place alone.
const minUnnamed = 8

// PlainSuffix ends the name of a file whose text is kept out of the configuration, but may stay in results.
const PlainSuffix = ".plain"

// OwnSuffix ends the name of a file whose text may or may not be secret, such as a project's id. It is removed only from
// the results of the MCP server that is given it, since another's may well hold it by right.
const OwnSuffix = ".own"

var (
	plainName = regexp.MustCompile(`(?i)(^|_)(host|hostname|domain|addr|address|port|region|zone|env|environment|stage|version|` +
		`dir|folder|root|path|file|home|user|username|email|name|id|org|owner|repo|project|tenant|account|bucket|namespace|` +
		`lang|locale|tz|level|mode|model|format|currency|agent)$|^pwd$`)
	// guardedName outranks plainName, as in SESSION_ID and WEBHOOK_PATH.
	guardedName = regexp.MustCompile(`(?i)session|hook|private|signing|secret|token|key`)
	// secretLink names a URL whose whole path is its credential.
	secretLink = regexp.MustCompile(`(?i)hook|secret`)
	authScheme = regexp.MustCompile(`^(?i:bearer|basic|token|bot|apikey|key) +(\S+)$`)
)

// shownExpansion is one in a setting that models or other callers can read.
type shownExpansion struct {
	expansion
	path []string
}

func holdsCredential(path []string) bool {
	return isPrivate(path) && (path[0] == "tokens" || path[0] == "oidc" || tools.HoldsCredential(path))
}

// noteSecrets records the secrets in one expanded value, and the form in which the value may be shown.
func (d *decoder) noteSecrets(written, text string, expansions []expansion, path []string) {
	if !isPrivate(path) {
		for _, e := range expansions {
			d.shown = append(d.shown, shownExpansion{e, path})
		}
		return
	}
	found := urlCredentials(text)
	if holdsCredential(path) {
		found = append(found, credentialParts(text)...)
	}
	for _, e := range expansions {
		if e.isDoubted(path) {
			d.doubt(path[1], e.secrets(text, path))
		} else {
			found = append(found, e.secrets(text, path)...)
		}
	}
	d.secrets = append(d.secrets, found...)
	for _, secret := range found {
		if len(expansions) == 0 || len(secret) >= redact.MinSecret {
			written = strings.ReplaceAll(written, secret, tools.Masked)
		}
	}
	if d.written != nil && written != text {
		d.written[text] = written
	}
}

func (e expansion) isDoubted(path []string) bool {
	return path[0] == "mcp_servers" && strings.HasSuffix(e.reference, OwnSuffix) && !holdsCredential(path)
}

func (d *decoder) doubt(server string, values []string) {
	if d.doubted == nil {
		d.doubted = map[string][]string{}
	}
	d.doubted[server] = append(d.doubted[server], values...)
}

// secrets returns the parts of an expansion's value that are secret, given the text and the setting that it is in.
func (e expansion) secrets(text string, path []string) []string {
	authority := authorityEnd(text)
	switch inURL := isURL(path); {
	case e.namesCredential() || holdsCredential(path):
		return credentialParts(e.value)
	case strings.HasSuffix(e.reference, PlainSuffix):
		return nil
	case strings.Contains(e.value, "://"):
		return e.urlSecrets(e.value)
	case inURL && e.start < strings.LastIndexByte(text[:authority], '@') && !strings.Contains(e.value, "@"):
		return e.unlessPlain()
	case inURL && e.start < authority:
		return e.urlSecrets("//" + e.value)
	case inURL || inFreeMap(path) || parentOf(path) == "argv" || parentOf(path) == "args":
		return e.unlessPlain()
	}
	return nil
}

// namesCredential takes API_KEY for one, but not KEY_FILE, SECRETS_DIR or the shell's PWD.
func (e expansion) namesCredential() bool {
	return variableName.MatchString(e.reference) && tools.IsCredential(e.reference) && !plainName.MatchString(e.reference)
}

func (e expansion) unlessPlain() []string {
	if len(e.value) < minUnnamed || plainName.MatchString(e.reference) && !guardedName.MatchString(e.reference) {
		return nil
	}
	if _, err := os.Stat(e.value); err == nil && filepath.IsAbs(e.value) {
		return nil
	}
	return credentialParts(e.value)
}

func authorityEnd(link string) int {
	start := strings.Index(link, "://") + len("://")
	if start < len("://") {
		return len(link)
	}
	if end := strings.IndexAny(link[start:], "/?#"); end >= 0 {
		return start + end
	}
	return len(link)
}

// urlSecrets leaves the host and the ordinary words of a URL alone, since results link to them.
func (e expansion) urlSecrets(link string) []string {
	u, err := url.Parse(link)
	if err != nil {
		return []string{e.value}
	}
	parts := strings.Split(u.Path, "/")
	for _, values := range u.Query() {
		parts = append(parts, values...)
	}
	found := append(urlCredentials(link), slices.DeleteFunc(parts, func(part string) bool { return !looksLikeKey(part) })...)
	if secretLink.MatchString(e.reference) && len(u.RequestURI()) >= minUnnamed {
		found = append(found, u.RequestURI())
	}
	return found
}

func looksLikeKey(part string) bool {
	return len(part) >= 16 || len(part) >= 10 && strings.ContainsAny(part, "0123456789") && strings.Trim(part, "0123456789-.") != ""
}

// urlCredentials finds what a URL itself marks as a credential: its password, and parameters such as api_key.
func urlCredentials(text string) (found []string) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return nil
	}
	if password, set := u.User.Password(); set {
		_, escaped, _ := strings.Cut(u.User.String(), ":")
		found = append(found, password, escaped)
	} else if looksLikeKey(u.User.Username()) {
		found = append(found, u.User.Username())
	}
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		name, escaped, _ := strings.Cut(parameter, "=")
		if tools.IsCredential(name) && !placeholderLike.MatchString(escaped) && (name != "key" || looksLikeKey(escaped)) {
			value, _ := url.QueryUnescape(escaped)
			found = append(found, value, escaped)
		}
	}
	return slices.Compact(slices.DeleteFunc(found, func(value string) bool { return value == "" }))
}

// credentialParts returns a credential, and the parts of it that an upstream may echo alone.
func credentialParts(value string) []string {
	value = strings.TrimSpace(value)
	if parts := authScheme.FindStringSubmatch(value); parts != nil {
		value = parts[1]
	}
	if value == "" || placeholderLike.FindString(value) == value {
		return nil
	}
	if strings.Contains(value, "://") {
		return append(expansion{value: value}.urlSecrets(value), value)
	}
	return []string{value}
}

// refuseShownSecrets fails every description, schema, hint and name that a secret was expanded into.
func (d *decoder) refuseShownSecrets(secrets []string) {
	for _, e := range d.shown {
		if e.namesCredential() || len(e.value) >= redact.MinSecret && slices.Contains(secrets, e.value) {
			d.fail(e.path, fmt.Errorf("${%s} is a secret, and this setting is shown to others", e.reference))
		}
	}
}
