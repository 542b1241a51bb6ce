package grpcapi

import (
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/toolgate/toolgate/gateway"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// SizeLimit is the most bytes of a request, by its gRPC method or its REST path.
func SizeLimit(path string) int {
	if strings.HasPrefix(path, "/v1/turns:") || strings.HasPrefix(path, "/toolgate.v1.TurnService/") {
		return gateway.MaxTurn
	}
	return gateway.MaxRequest
}

// TooLarge is the status of a request that is over a limit.
func TooLarge(limit int) error {
	return status.Errorf(codes.ResourceExhausted, "the request is over the limit of %d MB", limit>>20)
}

// countItems counts the items of the lists and maps in an encoded message, as far as it can be read.
func countItems(wire []byte, message protoreflect.MessageDescriptor) (items int) {
	for len(wire) > 0 {
		number, kind, length := protowire.ConsumeField(wire)
		if length < 0 {
			return items
		}
		field := message.Fields().ByNumber(number)
		if field != nil && field.Cardinality() == protoreflect.Repeated {
			items++
		}
		if field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(wire)
			inner, _ := protowire.ConsumeBytes(wire[tagLength:])
			items += countItems(inner, field.Message()) // no request's type holds itself
		}
		wire = wire[length:]
	}
	return items
}

// AnswerStall is how long a client may read nothing of an answer before it is cut off.
const AnswerStall = 30 * time.Second

// Stall returns how long a client may read nothing, and how many bytes are kept for it beside the part being sent.
// A person may page through a file, which is made from pages of the store.
func Stall(path string) (patience time.Duration, kept int) {
	switch path {
	case "/v1/ledger:export", "/v1/backup", v1.LedgerService_ExportLedger_FullMethodName, v1.AdminService_Backup_FullMethodName:
		return 10 * time.Minute, 16 << 20
	}
	return AnswerStall, 0
}
