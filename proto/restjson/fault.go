package restjson

import (
	"net/http"
	"strings"

	rpccode "google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// AppendFault appends the body of a reply that reports an error.
func AppendFault(dst []byte, fault *status.Status) []byte {
	code := strings.ToLower(rpccode.Code(fault.Code()).String())
	return Append(dst, &toolgatev1.ErrorResponse{Error: &toolgatev1.Error{Code: code, Message: fault.Message()}})
}

// ParseFault reads what AppendFault wrote. Any other reply came from something on the way, such
// as a proxy, and has the code Unknown: it does not show whether the gateway got the request.
func ParseFault(httpStatus int, body []byte) *status.Status {
	var reply toolgatev1.ErrorResponse
	if UnmarshalReply(body, &reply) == nil {
		if code := rpccode.Code_value[strings.ToUpper(reply.GetError().GetCode())]; code != 0 {
			return status.New(codes.Code(code), reply.GetError().GetMessage())
		}
	}
	return status.Newf(codes.Unknown, "HTTP %d %s: %.200q", httpStatus, http.StatusText(httpStatus), body)
}
