package position

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/ledger"
)

const (
	positionFile = "position.json"
	claimFile    = "position-claim"
	// claimSize fits a time and the longest name of a node. Every claim is padded to it, so each covers the last.
	claimSize = 96
)

// Saved is what a node knows of its store when it starts.
type Saved struct {
	Position
	// Loss says what the store was found to lack, from then until that is dealt with.
	Loss string
}

// savedJSON is the form of positionFile.
type savedJSON struct {
	Checkpoint string   `json:"checkpoint"`
	Branches   []string `json:"branches,omitempty"`
	Loss       string   `json:"loss,omitempty"`
}

// Files keeps a node's position in its data folder. With no folder it keeps nothing.
type Files struct {
	Dir string

	mu        sync.Mutex // guards the rest
	claims    *os.File
	lastClaim time.Time
	line      []byte
}

// Load returns what was saved, which is nothing for a new node.
func (f *Files) Load() (Saved, Claim, error) {
	if f.Dir == "" {
		return Saved{}, Claim{}, nil
	}
	path := filepath.Join(f.Dir, positionFile)
	saved, err := readSaved(path)
	if err != nil {
		return Saved{}, Claim{}, fmt.Errorf("reading %s: %w; if the store is the right one, remove that file", path, err)
	}
	line, err := os.ReadFile(filepath.Join(f.Dir, claimFile))
	return saved, parseClaim(line), unlessMissing(err)
}

func readSaved(path string) (Saved, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Saved{}, unlessMissing(err)
	}
	var stored savedJSON
	if err := json.Unmarshal(text, &stored); err != nil {
		return Saved{}, err
	}
	heads, err := ledger.ReadCheckpoint(strings.NewReader(stored.Checkpoint))
	return Saved{Position{heads, stored.Branches}, stored.Loss}, err
}

// parseClaim takes a damaged line for no claim: the file is never synced, so a power cut can leave it so.
func parseClaim(line []byte) Claim {
	var micros int64
	var node string
	if _, err := fmt.Sscan(string(line), &micros, &node); err != nil || len(line) != claimSize {
		return Claim{}
	}
	return Claim{node, time.UnixMicro(micros)}
}

// Save replaces the position, and syncs it.
func (f *Files) Save(saved Saved) error {
	if f.Dir == "" {
		return nil
	}
	var checkpoint strings.Builder
	if err := ledger.WriteCheckpoint(&checkpoint, saved.Heads); err != nil {
		return err
	}
	text, err := json.Marshal(savedJSON{checkpoint.String(), saved.Branches, saved.Loss})
	if err != nil {
		return err
	}
	return files.Write(filepath.Join(f.Dir, positionFile), files.Private, text)
}

var blankClaim = append(bytes.Repeat([]byte{' '}, claimSize-1), '\n')

// SaveClaim is one small write with no sync, which outlasts the process but perhaps not the machine.
func (f *Files) SaveClaim(claim Claim) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Dir == "" || !claim.At.After(f.lastClaim) { // commits return in any order
		return nil
	}
	if f.claims == nil {
		f.claims, err = os.OpenFile(filepath.Join(f.Dir, claimFile), os.O_WRONLY|os.O_CREATE, files.Private)
		if err != nil {
			return err
		}
	}
	f.lastClaim = claim.At
	f.line = strconv.AppendInt(f.line[:0], claim.At.UnixMicro(), 10)
	f.line = append(append(f.line, ' '), claim.Node...)
	f.line = append(f.line, blankClaim[len(f.line):]...)
	_, err = f.claims.WriteAt(f.line, 0)
	return err
}

// ForgetClaim removes the claim, once it is known to be lost.
func (f *Files) ForgetClaim() error {
	f.Close()
	if f.Dir == "" {
		return nil
	}
	return unlessMissing(os.Remove(filepath.Join(f.Dir, claimFile)))
}

// Close releases the claim's file, until the next claim.
func (f *Files) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.claims != nil {
		_ = f.claims.Close() // each write has reported its own error
	}
	f.claims, f.lastClaim = nil, time.Time{}
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
