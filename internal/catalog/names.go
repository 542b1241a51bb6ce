package catalog

import (
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

const namesVersion = 1

// nameFile keeps the names given to discovered tools, so that after a restart none passes to
// another upstream's tool because its own upstream is slow or down.
type nameFile struct {
	path   string
	cancel func()

	mu    sync.Mutex
	saved savedNames
}

type savedNames struct {
	Version int         `json:"version"`
	Names   tools.Names `json:"names"`
}

func keepNames(dataDir string, registry *tools.Registry, log *slog.Logger) (*nameFile, error) {
	if dataDir == "" {
		return &nameFile{cancel: func() {}}, nil
	}
	f := &nameFile{path: filepath.Join(dataDir, "tool-names.json")}
	if err := f.load(); err != nil {
		return nil, err
	}
	registry.Remember(f.saved.Names)
	f.cancel = registry.Subscribe(func() {
		if err := f.save(registry); err != nil {
			log.Error("the names of discovered tools could not be saved", "error", err)
		}
	})
	return f, nil
}

func (f *nameFile) load() error {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	err = json.Unmarshal(data, &f.saved)
	if f.saved.Version > namesVersion {
		return fmt.Errorf("%s was written by a newer toolgate: upgrade this one", f.path)
	} else if err != nil {
		return fmt.Errorf("%s is damaged; remove it to name the discovered tools afresh: %w", f.path, err)
	}
	return nil
}

func (f *nameFile) save(registry *tools.Registry) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := savedNames{namesVersion, registry.Names()}
	if maps.EqualFunc(next.Names, f.saved.Names, maps.Equal) {
		return nil
	}
	draft, err := os.CreateTemp(filepath.Dir(f.path), ".tool-names-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.MarshalWrite(draft, next, json.Deterministic(true), jsontext.Multiline(true), jsontext.AllowInvalidUTF8(true)), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), f.path); err != nil {
		return err
	}
	f.saved = next
	return nil
}

func (f *nameFile) close() {
	if f != nil {
		f.cancel()
	}
}
