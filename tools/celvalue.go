package tools

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// celObject remembers its source, so that an object which a mapping passes on keeps its order and its digits.
type celObject struct {
	traits.Mapper
	source *value
}

func toCEL(v *value) ref.Val {
	switch v.kind {
	case '{':
		members := make(map[string]any, len(v.kids))
		for i := range v.kids {
			members[v.kids[i].name] = toCEL(&v.kids[i])
		}
		return celObject{types.NewStringInterfaceMap(types.DefaultTypeAdapter, members), v}
	case '[':
		items := make([]ref.Val, len(v.kids))
		for i := range v.kids {
			items[i] = toCEL(&v.kids[i])
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case '"':
		return types.String(v.text)
	case '0':
		return celNumber(v.text)
	case 'n':
		return types.NullValue
	default:
		return types.Bool(v.kind == 't')
	}
}

// celNumber picks the first of int, uint and double that gives the number back unchanged.
func celNumber(literal string) ref.Val {
	d := readDecimal(literal)
	if d.tractable() && d.exponent >= 0 {
		whole := "0" + d.digits + strings.Repeat("0", int(d.exponent))
		if d.negative {
			whole = "-" + whole
		}
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil {
			return types.Int(n)
		}
		if n, err := strconv.ParseUint(whole, 10, 64); err == nil {
			return types.Uint(n)
		}
	}
	if f, err := strconv.ParseFloat(literal, 64); err == nil && readDecimal(formatDouble(f)) == d {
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
	return types.Bool(ok && readDecimal(string(n)) == readDecimal(string(long)))
}

func (n longNumber) Compare(other ref.Val) ref.Val {
	right, err := fromCEL(other)
	if err != nil || right.kind != '0' || !readDecimal(right.text).tractable() || !readDecimal(string(n)).tractable() {
		return types.MaybeNoSuchOverloadErr(other)
	}
	a, aOK := new(big.Rat).SetString(string(n))
	b, bOK := new(big.Rat).SetString(right.text)
	if !aOK || !bOK {
		return types.MaybeNoSuchOverloadErr(other)
	}
	return types.Int(a.Cmp(b))
}

func fromCEL(val ref.Val) (value, error) {
	switch v := val.(type) {
	case celObject:
		return *v.source, nil
	case types.Null:
		return value{kind: 'n', text: "null"}, nil
	case types.Bool:
		if v {
			return trueValue, nil
		}
		return falseValue, nil
	case types.Int, types.Uint, longNumber:
		return value{kind: '0', text: fmt.Sprint(v.Value())}, nil
	case types.Double:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return value{}, fmt.Errorf("%v is not a JSON number", v)
		}
		return value{kind: '0', text: formatDouble(float64(v))}, nil
	case types.String, types.Timestamp, types.Duration:
		return stringOf(fmt.Sprint(v.ConvertToType(types.StringType).Value())), nil
	case traits.Mapper:
		return fromCELMap(v)
	case traits.Lister:
		list := arrayOf()
		for items := v.Iterator(); items.HasNext() == types.True; {
			item, err := fromCEL(items.Next())
			if err != nil {
				return value{}, err
			}
			list.kids = append(list.kids, item)
		}
		return list, nil
	}
	return value{}, fmt.Errorf("%s has no JSON form", val.Type().TypeName())
}

func fromCELMap(m traits.Mapper) (value, error) {
	object := objectOf()
	for keys := m.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		name, ok := key.(types.String)
		if !ok {
			return value{}, fmt.Errorf("the key %v is not a string", key)
		}
		member, err := fromCEL(m.Get(key))
		if err != nil {
			return value{}, err
		}
		object.kids = append(object.kids, member.named(string(name)))
	}
	slices.SortFunc(object.kids, func(a, b value) int { return strings.Compare(a.name, b.name) })
	return object, nil
}
