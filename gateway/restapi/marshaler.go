package restapi

import (
	"bytes"
	"fmt"
	"io"
	"net/url"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/protobuf/proto"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/proto/restjson"
)

const jsonType = "application/json"

// marshaler gives grpc-gateway our form of JSON, whatever Content-Type a request claims.
type marshaler struct{}

func (marshaler) ContentType(any) string { return jsonType }

func (marshaler) Marshal(v any) ([]byte, error) {
	message, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("a %T is not a message", v)
	}
	return append(restjson.Append(make([]byte, 0, 384), message), '\n'), nil
}

func (marshaler) Unmarshal(data []byte, v any) error {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return errors.New("the body is UTF-16; save it as UTF-8")
	}
	switch v := v.(type) {
	case *string: // a body that is one field of JSON
		*v = string(restjson.TrimBOM(data))
		return nil
	case proto.Message:
		if len(bytes.TrimSpace(data)) == 0 {
			return nil
		}
		return restjson.UnmarshalRequest(data, v)
	default:
		return fmt.Errorf("a %T is not a message", v)
	}
}

// NewDecoder is given the body that ServeHTTP has read.
func (marshaler) NewDecoder(r io.Reader) runtime.Decoder { return r.(*body) }

func (m marshaler) NewEncoder(w io.Writer) runtime.Encoder {
	return runtime.EncoderFunc(func(v any) error {
		data, err := m.Marshal(v)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
}

// Parse reads a query.
func (marshaler) Parse(message proto.Message, query url.Values, _ *utilities.DoubleArray) error {
	return restjson.SetQuery(message, query)
}
