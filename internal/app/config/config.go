// Package config reads toolgate.yaml strictly: a setting is understood, or it is an error that gives its line.
package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/tools"
)

// MaxSize is the most bytes of a configuration, a registered tool, or a ${file:PATH}.
const MaxSize = 16 << 20

// File is a configuration with its ${NAME}s expanded and its paths made absolute.
type File struct {
	// Path is the file's name as it was given, and Dir its folder.
	Path, Dir string

	Gateway settings.Config
	Server  Server
	// Secrets names the variables that tools registered through the API may use.
	Secrets     []string
	Tools       map[string]tools.Definition
	MCPServers  map[string]tools.MCPServer
	OpenAPI     map[string]tools.OpenAPI
	GRPCServers map[string]tools.GRPCServer

	// SecretValues must reach no answer, log or store.
	SecretValues []string
	// Doubted holds, by MCP server, the values that must be in none of that server's results; see OwnSuffix.
	Doubted map[string][]string
	// Omitted is filled by LoadAvailable alone.
	Omitted []Omission

	listed   map[string]string // the values of Secrets
	resolved map[string]string // the value of each ${reference} in the file
	root     *node
}

// Server says which names and web pages may reach the listeners, beyond loopback.
type Server struct {
	// PublicURL is where people and clients reach the gateway, if that is not its listener's address.
	PublicURL      string   `json:"public_url"`
	AllowedHosts   []string `json:"allowed_hosts"`
	AllowedOrigins []string `json:"allowed_origins"`
}

// Load reads the file at path. If there is none, the error is fs.ErrNotExist.
func Load(path string) (*File, error) {
	data, err := files.Read(path, MaxSize)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a configuration as if it were the file at path. No data is a valid, empty one.
func Parse(path string, data []byte) (*File, error) { return parse(path, data, false) }

func parse(path string, data []byte, omit bool) (*File, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Dir: dir, resolved: map[string]string{}}
	if f.root, err = readDocument(data); err != nil {
		return nil, f.Locate(err)
	}
	d := &decoder{lookup: f.lookupAndKeep}
	read := sections{ReadRetention: defaultReadRetention}
	d.decode(f.root, reflect.ValueOf(&read).Elem(), nil)
	f.SecretValues, f.Doubted = d.secrets, d.doubted
	if omit {
		d.faults = f.omitUnresolved(&read, d.faults)
	}
	if len(d.faults) == 0 {
		d.faults = f.adopt(read)
		d.refuseShownSecrets(f.SecretValues)
	}
	if err := f.Locate(d.faults...); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) lookupAndKeep(reference string, path []string) (string, error) {
	value, err := f.lookup(reference, path)
	f.resolved["${"+reference+"}"] = value
	return value, err
}

// lookup gives the value of a ${reference} in the file.
func (f *File) lookup(reference string, _ []string) (string, error) {
	if path, ok := strings.CutPrefix(reference, filePrefix); ok {
		data, err := files.Read(f.absolute(path), MaxSize)
		if err != nil {
			return "", fmt.Errorf("${%s}: %v", reference, err) //nolint:errorlint // only a missing configuration is fs.ErrNotExist
		}
		text, err := decodeText(data)
		return strings.TrimRight(text, "\n"), err
	}
	value, set := os.LookupEnv(reference)
	if !set {
		return "", fmt.Errorf("${%s} is not set in the environment; for the text itself, write $${%[1]s}", reference)
	}
	return value, nil
}

func (f *File) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.Dir, path)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
