package main

import (
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/toolgate/toolgate/proto/restjson"
	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// schemas holds the schema of each message that has been referred to.
type schemas map[string]object

func refTo(name string) object { return object{"$ref": "#/components/schemas/" + name} }

func (s schemas) ref(message *protogen.Message) object {
	name := string(message.Desc.Name())
	if s[name] == nil {
		s[name] = s.message(message, "")
	}
	return refTo(name)
}

// message describes a message without its field that is in the path.
func (s schemas) message(message *protogen.Message, inPath string) object {
	properties := object{}
	schema := object{"type": "object", "properties": properties}
	for _, field := range message.Fields {
		if name := string(field.Desc.Name()); name != inPath && restjson.FormOf(field.Desc) != toolgatev1.Form_FORM_WHOLE {
			properties[name] = s.field(field)
		}
	}
	return described(schema, message.Comments)
}

func (s schemas) field(field *protogen.Field) object {
	switch {
	case field.Desc.IsMap():
		return described(object{"type": "object", "additionalProperties": object{"type": "string"}}, field.Comments)
	case field.Desc.IsList():
		return described(object{"type": "array", "items": s.value(field)}, field.Comments)
	default:
		return described(s.value(field), field.Comments)
	}
}

func (s schemas) value(field *protogen.Field) object {
	switch restjson.FormOf(field.Desc) {
	case toolgatev1.Form_FORM_JSON:
		return object{"nullable": true}
	case toolgatev1.Form_FORM_OBJECT_OR_TEXT:
		return object{"oneOf": []object{{"type": "object", "additionalProperties": true}, {"type": "string"}}}
	}
	switch field.Desc.Kind() {
	case protoreflect.BoolKind:
		return object{"type": "boolean"}
	case protoreflect.Int32Kind:
		return object{"type": "integer", "format": "int32"}
	case protoreflect.Uint64Kind:
		return object{"type": "integer", "format": "int64", "minimum": 0}
	case protoreflect.EnumKind:
		return described(object{"type": "string", "enum": restjson.Words(field.Desc.Enum())[1:]}, field.Enum.Comments)
	case protoreflect.MessageKind:
		return s.messageValue(field.Message)
	default:
		return object{"type": "string"}
	}
}

func (s schemas) messageValue(message *protogen.Message) object {
	switch message.Desc.FullName() {
	case restjson.DurationType:
		return object{"type": "string", "pattern": `^(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`, "example": "30s"}
	case restjson.TimestampType:
		return object{"type": "string", "format": "date-time"}
	default:
		return s.ref(message)
	}
}

func described(schema object, comments protogen.CommentSet) object {
	if text := prose(comments); text != "" && schema["$ref"] == nil {
		schema["description"] = text
	}
	return schema
}

func prose(comments protogen.CommentSet) string {
	return strings.Join(strings.Fields(string(comments.Leading)), " ")
}

func fieldOf(message *protogen.Message, name string) *protogen.Field {
	for _, field := range message.Fields {
		if string(field.Desc.Name()) == name {
			return field
		}
	}
	return nil
}
