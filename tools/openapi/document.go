package openapi

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors"
)

// maxHops is the longest chain of $refs that lead only to another.
const maxHops = 32

// document is a spec, with the files beside it that its $refs have needed.
type document struct {
	root    *node
	swagger bool
	folder  string
	files   map[string]loaded
}

type loaded struct {
	root *node
	err  error
}

func open(spec string) (*document, error) {
	if spec == "" {
		return nil, errors.New("is missing")
	}
	if strings.Contains(spec, "://") {
		return nil, errors.New("must be a file, so that tools can't change unseen; download it first")
	}
	file, err := os.Open(spec)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	name := filepath.Base(spec)
	root, err := parse(name, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec, err)
	}
	d := &document{root: root, folder: filepath.Dir(spec), files: map[string]loaded{name: {root: root}}}
	d.swagger = strings.HasPrefix(root.get("swagger").string(), "2")
	if !d.swagger && !strings.HasPrefix(root.get("openapi").string(), "3") {
		return nil, fmt.Errorf(`%s is not OpenAPI 3 or Swagger 2: it has neither "openapi: 3.x" nor "swagger: 2.0"`, spec)
	}
	return d, nil
}

// resolve follows $refs to what they name.
func (d *document) resolve(n *node) (*node, error) {
	for range maxHops {
		if !n.get("$ref").is('"') {
			return n, nil
		}
		var err error
		if n, err = d.follow(n); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the $ref %q leads only back to itself", n.get("$ref").string())
}

// follow takes one step along a $ref.
func (d *document) follow(n *node) (*node, error) {
	ref := n.get("$ref").string()
	location, pointer, _ := strings.Cut(ref, "#")
	if strings.Contains(location, ":") || strings.HasPrefix(location, "/") {
		return nil, fmt.Errorf("the $ref %q is outside the spec's folder, and nothing is fetched", ref)
	}
	name := n.file
	if location != "" {
		name = path.Join(path.Dir(n.file), unescape(location))
	}
	file := d.load(name)
	if file.err != nil {
		return nil, fmt.Errorf("the $ref %q can't be read from the spec's folder: %w", ref, file.err)
	}
	if target := file.root.at(pointer); target != nil {
		return target, nil
	}
	return nil, fmt.Errorf("the $ref %q names nothing", ref)
}

func (d *document) load(name string) loaded {
	l, known := d.files[name]
	if !known {
		var file *os.File
		if file, l.err = os.OpenInRoot(d.folder, name); l.err == nil {
			defer file.Close()
			l.root, l.err = parse(name, file)
		}
		d.files[name] = l
	}
	return l
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// at returns what a JSON pointer names, or nil.
func (n *node) at(pointer string) *node {
	steps := strings.Split(pointer, "/")
	if steps[0] != "" {
		return nil
	}
	for _, step := range steps[1:] {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.elements()) {
			n = n.items[i]
		} else {
			n = n.get(pointerEscapes.Replace(unescape(step)))
		}
	}
	return n
}

// unescape leaves alone a reference whose author did not escape it.
func unescape(text string) string {
	plain, _ := url.PathUnescape(text)
	return cmp.Or(plain, text)
}
