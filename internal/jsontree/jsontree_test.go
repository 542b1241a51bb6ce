package jsontree_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/jsontree"
)

func TestChangesLeaveTheOriginalAlone(t *testing.T) {
	const text = `{"b":1.50,"a":[1e400],"c":null}`
	root := e2e.Must(jsontree.Parse(text))(t)
	changed := root.With("a", jsontree.String("x")).With("d", jsontree.True).With("b", jsontree.Value{})
	e2e.Equal(t, string(changed.JSON()), `{"a":"x","c":null,"d":true}`)
	e2e.Equal(t, string(root.JSON()), text)
}

func TestWhatIsNotOpenedStaysAsWritten(t *testing.T) {
	options := jsontree.Options{MaxDepth: 1, MaxValues: 4, Open: func(_ string, depth int) bool { return depth == 0 }}
	root := e2e.Must(options.Parse(`{ "a": [1, [2]], "b": "\u0041", "c": 1 }`))(t)
	e2e.Equal(t, root.Get("b").Plain(), "A")
	e2e.Equal(t, string(root.Without("c").JSON()), `{"a":[1, [2]],"b":"\u0041"}`)
}

func TestFinderInAWideObject(t *testing.T) {
	var members []string
	for i := range 100 {
		members = append(members, fmt.Sprintf(`"%d":[0,%[1]d]`, i))
	}
	root, finder := e2e.Must(jsontree.Parse("{"+strings.Join(members, ",")+"}"))(t), jsontree.Finder{}
	for path, want := range map[string]string{"0/1": "0", "99/1": "99", "100/1": "", "7/2": "", "7/-1": "", "7/x": ""} {
		e2e.Equal(t, finder.At(&root, strings.Split(path, "/")).Text, want)
	}
}

func TestLargeContainersAreReadWholeUpToTheLimit(t *testing.T) {
	const item, valuesInItem, items = `{"a,]\\":["\",",[]]}`, 4, 3000
	text := "[" + strings.Repeat(item+",", items-1) + item + "]"
	limits := jsontree.Options{MaxDepth: jsontree.MaxDepth, MaxValues: 1 + items*valuesInItem}
	root := e2e.Must(limits.Parse(text))(t)
	e2e.Equal(t, string(root.JSON()), text)
	e2e.Equal(t, cap(root.Children), items)
	e2e.Equal(t, jsontree.MostValues(text) >= root.Count(), true)
	for _, limits.MaxValues = range []int{items * valuesInItem, items - 1} {
		_, err := limits.Parse(text)
		e2e.Equal(t, errors.Is(err, jsontree.ErrTooMany), true)
	}
	for _, broken := range []string{text[:len(text)-1], text[:len(text)-6], text[:len(text)-1] + ",]"} {
		_, err := jsontree.Parse(broken)
		e2e.Equal(t, err != nil, true)
	}
}

func FuzzWritingKeepsTheDigest(f *testing.F) {
	f.Add(`{"a":[1.0,"\ud83d\ude00",{}],"":null}`)
	f.Add(`[1] 2`)
	f.Add("[" + strings.Repeat("0,", 1024) + `"\\",{"a":[1,2]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		root, err := jsontree.Parse(text)
		if err != nil {
			return
		}
		again := e2e.Must(jsontree.Parse(string(root.JSON())))(t)
		e2e.Equal(t, again.Digest(), root.Digest())
		e2e.Equal(t, jsontext.Value(text).IsValid(), true)
	})
}
