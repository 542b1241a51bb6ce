package files_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/files"
)

func TestAFailedWriteLeavesTheOldFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	e2e.Check(t, files.Write(path, files.Private, []byte("old")))
	e2e.Fails(t, files.Stream(path, files.Private, func(w io.Writer) error {
		e2e.Must(io.WriteString(w, "half"))(t)
		return io.ErrUnexpectedEOF
	}), "unexpected EOF")
	e2e.Equal(t, string(e2e.Must(files.Read(path, 3))(t)), "old")
	e2e.Equal(t, len(e2e.Must(os.ReadDir(filepath.Dir(path)))(t)), 1)
	e2e.Equal(t, e2e.Must(os.Stat(path))(t).Mode(), files.Private)
}

func TestRewriteKeepsALinkAndTheMode(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "link")
	e2e.Check(t, files.Write(path, 0o640, []byte("old")))
	e2e.Check(t, os.Symlink(path, link))
	e2e.Check(t, files.Rewrite(link, []byte("new")))
	e2e.Equal(t, string(e2e.Must(os.ReadFile(path))(t)), "new")
	e2e.Equal(t, e2e.Must(os.Stat(path))(t).Mode(), 0o640)
}

func TestReadText(t *testing.T) {
	for _, saved := range []string{"hi", "\ufeffhi", "\xff\xfeh\x00i\x00", "\xfe\xff\x00h\x00i"} {
		e2e.Equal(t, string(e2e.Must(files.ReadText("a", strings.NewReader(saved), 2))(t)), "hi")
	}
	_, err := files.ReadText("a", strings.NewReader(strings.Repeat("x", 1<<20+1)), 1<<20)
	e2e.Fails(t, err, "a is over 1 MB")
}

func TestReadState(t *testing.T) {
	type state struct {
		Count int `json:"count"`
	}
	path := filepath.Join(t.TempDir(), "state.json")
	read := func() (state, error) { return files.ReadState[state](path, 1, "remove it") }
	e2e.Equal(t, e2e.Must(read())(t), state{})
	e2e.Check(t, files.Write(path, files.Private, []byte(`{"version":1,"count":2}`)))
	e2e.Equal(t, e2e.Must(read())(t), state{2})
	for text, want := range map[string]string{`{"count":[],"version":2}`: "newer toolgate", `{"version":1,`: "is damaged; remove it"} {
		e2e.Check(t, files.Write(path, files.Private, []byte(text)))
		_, err := read()
		e2e.Fails(t, err, want)
	}
}
