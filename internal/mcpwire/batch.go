package mcpwire

import (
	"bytes"
	"fmt"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/panics"

	"github.com/go-json-experiment/json/jsontext"
)

const maxBatch = 128

// ParseAll reads one message, or a batch of them, which revision 2025-03-26 allows.
func ParseAll(data []byte) (messages []*Message, batch bool, err error) {
	items := []jsontext.Value{data}
	batch = jsontext.Value(data).Kind() == '['
	if batch {
		items = itemsOfBatch(data)
		if len(items) == 0 {
			return nil, batch, fmt.Errorf("a batch must be a JSON array of 1 to %d messages", maxBatch)
		}
	}
	messages = make([]*Message, len(items))
	for i, item := range items {
		if messages[i], err = Parse(item); err != nil {
			return nil, batch, err
		}
	}
	return messages, batch, nil
}

// itemsOfBatch returns none if the array is malformed or too long, which it finds out before it has kept many.
func itemsOfBatch(array []byte) (items []jsontext.Value) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(array), Lenient)
	_, _ = decoder.ReadToken() // the caller has seen the bracket
	for decoder.PeekKind() != ']' {
		item, err := decoder.ReadValue()
		if err != nil || len(items) == maxBatch {
			return nil
		}
		items = append(items, item.Clone())
	}
	if !jsontext.Value(array).IsValid(Lenient) {
		return nil
	}
	return items
}

// Guard returns answer's response to a message. If answer panics, the message alone fails.
func Guard(m *Message, answer func(*Message) *Message) (response *Message) {
	err := panics.Guard(slog.Default(), "answering "+m.Method, func() { response = answer(m) })
	if err != nil && m.IsRequest() {
		return Fail(m.ID, jsonrpc.CodeInternalError, "the gateway failed; the request may have taken effect")
	}
	return response
}

// Array returns the responses to a batch as one array, or nil if there are none. It passes over those that are nil.
func Array(responses []*Message) (array []byte) {
	for _, response := range responses {
		if response != nil {
			array = response.Append(append(array, ','))
		}
	}
	if array == nil {
		return nil
	}
	array[0] = '['
	return append(array, ']')
}
