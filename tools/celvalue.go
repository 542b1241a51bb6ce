package tools

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// celObject remembers its source, so that an object which a mapping passes on keeps its order and its digits.
type celObject struct {
	traits.Mapper
	source *jsontree.Value
}

func toCEL(v *jsontree.Value) ref.Val {
	return convertToCEL(v, func(object celObject) ref.Val { return object })
}

// convertToCEL gives each object to wrap.
func convertToCEL(v *jsontree.Value, wrap func(celObject) ref.Val) ref.Val {
	switch v.Kind {
	case '{':
		members := make(map[string]any, len(v.Children))
		for i := range v.Children {
			members[v.Children[i].Name] = convertToCEL(&v.Children[i], wrap)
		}
		return wrap(celObject{types.NewStringInterfaceMap(types.DefaultTypeAdapter, members), v})
	case '[':
		items := make([]ref.Val, len(v.Children))
		for i := range v.Children {
			items[i] = convertToCEL(&v.Children[i], wrap)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case '"':
		return types.String(v.Text)
	case '0':
		return celNumber(v.Text)
	case 'n':
		return types.NullValue
	default:
		return types.Bool(v.Kind == 't')
	}
}

// celNumber picks the first of int, uint and double that gives the number back unchanged.
func celNumber(literal string) ref.Val {
	d := jsontree.ReadDecimal(literal)
	if d.WithinMaxDigits() && d.Exponent >= 0 {
		whole := d.Plain()
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil {
			return types.Int(n)
		}
		if n, err := strconv.ParseUint(whole, 10, 64); err == nil {
			return types.Uint(n)
		}
	}
	if f, err := strconv.ParseFloat(literal, 64); err == nil && jsontree.ReadDecimal(formatDouble(f)) == d {
		return types.Double(f)
	}
	return longNumber(literal)
}

func formatDouble(f float64) string {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// longNumber is a number that CEL's own types would round. It can be compared and passed on, but not computed with.
type longNumber string

var longNumberType = types.NewObjectType("long_number", traits.ComparerType)

func (n longNumber) Type() ref.Type { return longNumberType }
func (n longNumber) Value() any     { return string(n) }

func (n longNumber) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("%v would round the number", to)
}

func (n longNumber) ConvertToType(to ref.Type) ref.Val {
	return types.NewErr("%s would round the number", to.TypeName())
}

func (n longNumber) Equal(other ref.Val) ref.Val {
	long, ok := other.(longNumber)
	return types.Bool(ok && jsontree.ReadDecimal(string(n)) == jsontree.ReadDecimal(string(long)))
}

func (n longNumber) Compare(other ref.Val) ref.Val {
	right, _ := fromCEL(other)
	if right.Kind != '0' {
		return types.MaybeNoSuchOverloadErr(other)
	}
	a, b := jsontree.ReadDecimal(string(n)).Rat(), jsontree.ReadDecimal(right.Text).Rat()
	if a == nil || b == nil {
		return types.MaybeNoSuchOverloadErr(other)
	}
	return types.Int(a.Cmp(b))
}

func fromCEL(val ref.Val) (jsontree.Value, error) {
	switch v := val.(type) {
	case celObject:
		return *v.source, nil
	case *strictObject:
		return *v.source, nil
	case types.Null:
		return jsontree.Null, nil
	case types.Bool:
		if v {
			return jsontree.True, nil
		}
		return jsontree.False, nil
	case types.Int, types.Uint, longNumber:
		return jsontree.Number(fmt.Sprint(v.Value())), nil
	case types.Double:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return jsontree.Value{}, fmt.Errorf("%v is not a JSON number", v)
		}
		return jsontree.Number(formatDouble(float64(v))), nil
	case types.String, types.Timestamp, types.Duration:
		return jsontree.String(fmt.Sprint(v.ConvertToType(types.StringType).Value())), nil
	case traits.Mapper:
		return fromCELMap(v)
	case traits.Lister:
		list := jsontree.Array()
		for items := v.Iterator(); items.HasNext() == types.True; {
			item, err := fromCEL(items.Next())
			if err != nil {
				return jsontree.Value{}, err
			}
			list.Children = append(list.Children, item)
		}
		return list, nil
	}
	return jsontree.Value{}, fmt.Errorf("%s has no JSON form", val.Type().TypeName())
}

func fromCELMap(m traits.Mapper) (jsontree.Value, error) {
	object := jsontree.Object()
	for keys := m.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		name, ok := key.(types.String)
		if !ok {
			return jsontree.Value{}, fmt.Errorf("the key %v is not a string", key)
		}
		member, err := fromCEL(m.Get(key))
		if err != nil {
			return jsontree.Value{}, err
		}
		object.Children = append(object.Children, member.Named(string(name)))
	}
	slices.SortFunc(object.Children, func(a, b jsontree.Value) int { return strings.Compare(a.Name, b.Name) })
	return object, nil
}
