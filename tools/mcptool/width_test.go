package mcptool

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/mcpwire"
)

func TestAResultOfTooManyPartsIsTooLarge(t *testing.T) {
	many := func(part string) string { return strings.Repeat(part+",", maxParts) + part }
	for result, refused := range map[string]bool{
		fmt.Sprintf(`{"content":[%s]}`, many("{}")):                                   true,
		fmt.Sprintf(`{"content":[],"_meta":{%s}}`, many(`"":0`)):                      true,
		fmt.Sprintf(`{"content":[],%s}`, many(`"":0`)):                                true,
		fmt.Sprintf(`{"content":[],"structuredContent":{"content":[%s]}}`, many("0")): false,
		fmt.Sprintf(`{"content":[{"type":"text","text":"%s"}]}`, many("a")):           false,
	} {
		if _, err := replyOf(&mcpwire.Message{Result: []byte(result)}); (err != nil) != refused {
			t.Errorf("%.50s: %v", result, err)
		}
	}
}
