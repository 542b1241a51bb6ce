package tools

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// Picture is an image in a form that every model provider takes.
type Picture struct{ MediaType, Base64 string }

// The strictest of the providers' limits. A picture past them would have the whole request refused.
const (
	maxPictures      = 20
	maxPictureBase64 = 5 << 20
)

var pictureTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// SplitPictures takes the pictures out of a result, and leaves a line of text in the place of each.
// What is left is as Plain would give it. If there was no picture, it is empty.
func SplitPictures(result string, isMCPResult bool) (rest string, pictures []Picture) {
	isImage := !isMCPResult && strings.HasPrefix(result, `{"content_type":"image/`)
	mayHoldImage := isMCPResult && strings.Contains(result, `"image`)
	if !isImage && !mayHoldImage {
		return "", nil
	}
	limits := jsontree.Options{MaxDepth: jsontree.MaxDepth, MaxValues: jsontree.MaxValues}
	if isImage {
		limits.MaxValues = 3 // the object, its type and its data
	}
	root, _ := limits.Parse(result)
	found := false
	take := func(data jsontree.Value) string {
		found = true
		start, _ := base64.StdEncoding.DecodeString(data.Text[:min(len(data.Text), 24)])
		mediaType := http.DetectContentType(start) // providers refuse a type that is not the bytes' own
		if !slices.Contains(pictureTypes, mediaType) || len(data.Text) > maxPictureBase64 || len(pictures) == maxPictures {
			return fmt.Sprintf("[A picture of %d bytes is left out: it is past a limit on format, size or number.]",
				base64.StdEncoding.DecodedLen(len(data.Text)))
		}
		pictures = append(pictures, Picture{mediaType, data.Text})
		return fmt.Sprintf("[Picture %d is attached.]", len(pictures))
	}
	if !isMCPResult {
		if len(root.Children) != 2 || root.Get("base64").Kind != '"' {
			return "", nil
		}
		return JSONString(take(root.Get("base64"))), pictures
	}
	var lines []string
	if structured := root.Get("structuredContent"); structured.Given() {
		lines = append(lines, string(withoutCopies(structured, root.Get("content")).JSON()))
	}
	for _, block := range newBlocks(root) {
		if data := pictureData(block); data.Kind == '"' {
			lines = append(lines, take(data))
		} else if block.Get("type").Text == "text" {
			lines = append(lines, block.Get("text").Text)
		} else {
			lines = append(lines, string(block.JSON()))
		}
	}
	if !found {
		return "", nil
	}
	return JSONString(strings.Join(lines, "\n")), pictures
}

// pictureData returns the base64 of an MCP block that is a picture, or holds one as a resource.
func pictureData(block jsontree.Value) jsontree.Value {
	if resource := block.Get("resource"); strings.HasPrefix(resource.Get("mimeType").Text, "image/") {
		return resource.Get("blob")
	} else if block.Get("type").Text == "image" {
		return block.Get("data")
	}
	return jsontree.Value{}
}

// withoutCopies takes out of structured content the base64 that one of the blocks has too.
func withoutCopies(v, blocks jsontree.Value) jsontree.Value {
	isCopied := func(block jsontree.Value) bool { return pictureData(block).Text == v.Text }
	if v.Kind == '"' && len(v.Text) > longestWord && slices.ContainsFunc(blocks.Items(), isCopied) {
		v.Text = "[the picture]"
	}
	for i := range v.Children {
		v.Children[i] = withoutCopies(v.Children[i], blocks)
	}
	return v
}

// TextBeside returns the text blocks of an MCP result that say more than its structured content does.
// Without structured content it returns nothing, since the blocks are then the result.
func TextBeside(mcpResult string) string {
	if !strings.Contains(mcpResult, `"structuredContent"`) {
		return ""
	}
	root, _ := jsontree.Parse(mcpResult)
	if !root.Get("structuredContent").Given() {
		return ""
	}
	var texts []string
	for _, block := range newBlocks(root) {
		if text := block.Get("text").Text + block.Get("resource").Get("text").Text; strings.TrimSpace(text) != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// newBlocks returns the blocks of an MCP result, less those whose text repeats its structured content.
// Servers repeat the whole of it, the one member that wraps their value, or each item of that.
func newBlocks(result jsontree.Value) []jsontree.Value {
	structured, said := result.Get("structuredContent"), map[[16]byte]bool{}
	for _, member := range structured.Children {
		said[member.Digest()] = true
		for _, item := range member.Items() {
			said[item.Digest()] = true
		}
	}
	said[structured.Digest()] = structured.Given()
	return slices.DeleteFunc(slices.Clone(result.Get("content").Items()), func(block jsontree.Value) bool {
		text := block.Get("text")
		parsed, err := jsontree.Parse(text.Text)
		return text.Exists() && (said[text.Digest()] || err == nil && said[parsed.Digest()])
	})
}

const besideGap = "\n\n"

// Readable returns, as a result, all the text that a model may page through: no picture, and any text beside.
func Readable(result string, isMCPResult bool) string {
	if rest, _ := SplitPictures(result, isMCPResult); rest != "" {
		return rest
	}
	if !isMCPResult || result == "" {
		return result
	}
	if beside := TextBeside(result); beside != "" {
		return JSONString(Text(Plain(result)) + besideGap + beside)
	}
	return Plain(result)
}

// PreviewBeside fits the text beside a plain result into what that leaves of the limit, and says how to read on.
func PreviewBeside(result, beside string, limit int, handle string) string {
	room := max(limit-len(result), 0)
	if len(beside) <= room {
		return beside
	}
	end := wordStart(beside, 0, room)
	return fmt.Sprintf(`%s[The text beside the result goes on. To read it, call %s with {"handle":%s,"offset":%d}.]`,
		beside[:end], ReadResult, JSONString(handle), len(Text(result))+len(besideGap)+end)
}
