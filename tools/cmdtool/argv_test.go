package cmdtool

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/tools"
)

func commandLine(argv []string, arguments string) ([]string, error) {
	executor, err := New(tools.Command{Argv: argv}, nil)
	if err != nil {
		return nil, err
	}
	prepared, err := executor.Prepare([]byte(arguments))
	if err != nil {
		return nil, err
	}
	return prepared.(*request).argv, nil
}

func TestCommandLine(t *testing.T) {
	for _, c := range []struct{ argv, arguments, want string }{
		{`p {a} x{b}y`, `{"a":"two words","b":"{a}"}`, `["p" "two words" "x{a}y"]`},
		{`p {a} {b} {c}`, `{"a":9007199254740993,"b":true,"c":{"k":[1.10]}}`, `["p" "9007199254740993" "true" "{\"k\":[1.10]}"]`},
		{`p {} {{.ID}} {{end}} %\{code} {a:1}`, `{}`, `["p" "{}" "{{.ID}}" "{{end}}" "%{code}" "{a:1}"]`},
		{`p --n={n?} --m={m?}`, `{"m":-1}`, `["p" "--m=-1"]`},
		{`p -I{dirs...} -- {files...}`, `{"dirs":["a","b"],"files":["-x","y z"]}`, `["p" "-Ia" "-Ib" "--" "-x" "y z"]`},
		{`head -{n}`, `{"n":5}`, `["head" "-5"]`},
		{`sh -c "$1" sh {a}`, `{"a":"x"}`, `["sh" "-c" "\"$1\"" "sh" "x"]`},
		{`grep -c {a}`, `{"a":"x"}`, `["grep" "-c" "x"]`},

		{`p {a}`, `{"a":null}`, `"a" is missing`},
		{`p {a}`, `{"a":"--force"}`, `"a" must not start with "-"`},
		{`p {a}`, `{"a":-9}`, `"a" must not start with "-"`},
		{`p {a} {b}`, `{"a":"--","b":"-f"}`, `"a" must not start with "-"`},
		{`p {a}{b}`, `{"a":"","b":"-f"}`, `"b" must not start with "-"`},
		{`p {a...}`, `{"a":["x","-f"]}`, `"a" must not start with "-"`},
		{`p {a}-{b}`, `{"a":"","b":"f"}`, `"a" must not be empty`},
		{`p -o{a} next`, `{"a":""}`, `"a" must not be empty`},
		{`p -{a}`, `{"a":"rf"}`, `"a" must be a whole number`},
		{`p -- {a}`, `{"a":"x\u0000"}`, `NUL`},
		{`p {a}`, `{"a":"` + strings.Repeat("x", maxArgv) + `"}`, `too long`},
		{`/bin/{a}`, `{}`, `may not choose the program`},
		{`env bash -o pipefail -ec ls{a}`, `{}`, `a shell would run {a} as code`},
		{`p {a...}{b}`, `{}`, `no other placeholder`},
		{``, `{}`, `must start with a program`},
	} {
		argv, err := commandLine(strings.Fields(c.argv), c.arguments)
		if err == nil && fmt.Sprintf("%q", argv) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %.60s: got %q, %v; want %s", c.argv, c.arguments, argv, err, c.want)
		}
	}
}

func TestAnyTextStaysOneArgumentAndNoOption(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("-{}ab $;'\"\\\né")))
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		arguments, _ := json.Marshal(map[string]string{"a": a, "b": b})
		argv, err := commandLine([]string{"p", "{a}{b}", "--", "{b}"}, string(arguments))
		if posing := strings.HasPrefix(a+b, "-"); posing != (err != nil) || !posing && !slices.Equal(argv, []string{"p", a + b, "--", b}) {
			t.Fatalf("got %q, %v", argv, err)
		}
	})
}

func FuzzCommandLine(f *testing.F) {
	f.Add(`x{a}\{b}{{c}}{a?}`, "-v")
	f.Fuzz(func(t *testing.T, word, value string) {
		arguments, _ := json.Marshal(map[string]string{"a": value})
		argv, err := commandLine([]string{"p", word}, string(arguments))
		if err == nil && (len(argv) > 2 || len(argv) == 2 && strings.HasPrefix(argv[1], "-") && !strings.HasPrefix(word, "-")) {
			t.Fatalf("got %q", argv)
		}
	})
}
