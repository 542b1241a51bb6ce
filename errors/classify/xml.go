package classify

import (
	"cmp"
	"encoding/xml"
	"io"
	"strings"
)

// How much XML is read, in bytes. Of a 2xx that is longer than maxXML, and so holds a payload, only the start is.
const (
	maxXML      = 16 << 10
	maxXMLStart = 2 << 10
	maxXMLDepth = 24
)

// xmlValue rewrites XML as JSON, so that one reader serves both. Attributes and children become
// members, and so does the text of an element that has those, under the name "message".
func xmlValue(text string) value { return xmlDocument(text, 0) }

func xmlDocument(text string, depth int) value {
	decoder := xml.NewDecoder(strings.NewReader(text[:min(len(text), maxXML)]))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return xmlElement(decoder, nil, depth)
}

func xmlElement(decoder *xml.Decoder, attributes []xml.Attr, depth int) value {
	var members []string
	var text []byte
	for _, a := range attributes {
		if a.Name.Space == "" && a.Name.Local != "xmlns" {
			members = append(members, member(a.Name.Local, stringValue(a.Value)))
		}
	}
	for open := depth < maxXMLDepth; open; {
		switch token, _ := decoder.Token(); token := token.(type) {
		case xml.StartElement:
			members = append(members, xmlMember(token.Name.Local, xmlElement(decoder, token.Attr, depth+1)))
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement, nil:
			open = false
		}
	}
	own := strings.TrimSpace(string(text))
	switch {
	case len(members) == 0 && depth > 0 && strings.HasPrefix(own, "<") && strings.HasSuffix(own, ">") && !isHTML(own):
		return objectOf([]string{member("response", escapedRoot(own, depth+1))})
	case len(members) == 0:
		return stringValue(own)
	case own != "":
		members = append(members, member("message", stringValue(own)))
	}
	return objectOf(members)
}

// escapedRoot reads a document that a SOAP service sent as the text of an element.
func escapedRoot(text string, depth int) value {
	document := xmlDocument(text, depth)
	if name, root := xmlRoot(document); root.isObject() && roleOf(name) != errorRole {
		return root
	}
	return document
}

// xmlMember names an element. Some have their name inside them: <Field name="status">, and a member in XML-RPC.
func xmlMember(name string, v value) string {
	if !isAny(name, "member", "field") {
		return member(name, v)
	}
	label := cmp.Or(v.get("name"), v.get("key"), v.get("KEY"))
	switch {
	case label.isString() && name == "member" && v.get("value") != "":
		return member(label.text(), cmp.Or(v.get("value").only(), v.get("value")))
	case label.isString() && isAny(name, "field"):
		return member(label.text(), cmp.Or(v.get("message"), v.get("value"), `""`))
	}
	return member(name, v)
}

// xmlRoot returns the name and content of the root element, or of what a SOAP or XML-RPC envelope holds.
// A text with several roots has no name.
func xmlRoot(document value) (name string, content value) {
	if document.only() == "" {
		return "", document
	}
	name, content = document.last()
	switch {
	case name == "Envelope" && content.get("Body").isObject():
		return content.get("Body").last() // past any attributes
	case name == "methodResponse" && content.get("fault") != "":
		return "fault", cmp.Or(content.get("fault").get("value").get("struct"), content.get("fault"))
	case name == "methodResponse":
		result := content.get("params").get("param").get("value")
		return name, cmp.Or(result.get("struct"), result.get("string"))
	}
	return name, content
}
