package grpctool

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/classify"
	"github.com/toolgate/toolgate/tools"
)

// method is the executor of one unary or server-streaming method.
type method struct {
	server     *Server
	descriptor protoreflect.MethodDescriptor
	types      resolver
}

func (m *method) executor(definition tools.Definition) (tools.Executor, error) {
	if definition.Effect == errors.Keyed && m.server.keyHeader == "" && definition.KeyArgument == "" {
		return nil, errors.New("a keyed method needs its server's key_header, or a key_argument")
	}
	return m, nil
}

// Needs implements tools.Personal.
func (m *method) Needs() tools.Needs { return m.server.needs }

func (m *method) path() string {
	return "/" + string(m.descriptor.Parent().FullName()) + "/" + string(m.descriptor.Name())
}

// position is protojson's preamble, which points into text that a model may not have written as it stands.
var position = regexp.MustCompile(`^proto:[\s\pZ]*(?:syntax error )?(?:\(line \d+:\d+\): )?`)

func (m *method) Prepare(arguments jsontext.Value) (tools.Request, error) {
	if wrapped(m.descriptor.Input()) {
		var wrapper struct {
			Value jsontext.Value `json:"value"`
		}
		if err := json.Unmarshal(arguments, &wrapper); err != nil {
			return nil, err
		}
		arguments = wrapper.Value
	}
	message := dynamicpb.NewMessage(m.descriptor.Input())
	if err := (protojson.UnmarshalOptions{Resolver: m.types}).Unmarshal(arguments, message); err != nil {
		return nil, errors.New(position.ReplaceAllString(err.Error(), ""))
	}
	// A call in flight keeps only the bytes, since a message of many small parts takes a hundred times as many.
	wire, err := proto.Marshal(message)
	encoded := new(emptypb.Empty)
	encoded.ProtoReflect().SetUnknown(wire)
	return &request{m, encoded, arguments}, err
}

type request struct {
	*method
	message   proto.Message
	arguments jsontext.Value
}

func (r *request) String() string { return fmt.Sprintf("gRPC %s %s", r.path(), r.arguments) }

func (r *request) Send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	md, credential, err := r.server.outgoing(ctx, &attempt.Behalf)
	if err != nil {
		return tools.Reply{}, err
	}
	if r.server.keyHeader != "" {
		md.Set(r.server.keyHeader, attempt.Call)
	}
	if attempt.TraceParent != "" {
		md.Set("traceparent", attempt.TraceParent)
	}
	answered := new(atomic.Bool)
	ctx, cancel := context.WithCancel(context.WithValue(metadata.NewOutgoingContext(ctx, md), trailerWatch{}, answered))
	defer cancel()
	stream, err := r.open(ctx, attempt.Monitor)
	if err != nil {
		return tools.Reply{}, err
	}
	reply, received, err := r.exchange(ctx, stream, &attempt)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return tools.Reply{}, context.Cause(ctx)
	case oversized(err):
		return tools.Reply{}, tooLarge(err)
	case !answered.Load():
		return tools.Reply{}, classify.Transport(cmp.Or(attempt.Secrets, r.server.secrets).ScrubError(err), true)
	case status.Code(err) == codes.Unauthenticated && !received && credential.Value != "":
		if lapsed := r.server.credentials.Refused(credential); lapsed != nil {
			return tools.Reply{}, lapsed
		}
	}
	return r.failure(status.Convert(err), stream.Trailer(), received), nil
}

// open starts the call. If it fails, nothing was sent.
func (r *request) open(ctx context.Context, monitor tools.Monitor) (grpc.ClientStream, error) {
	conn := r.server.conn
	for state := conn.GetState(); state == connectivity.Idle || state == connectivity.Connecting; state = conn.GetState() {
		conn.Connect()
		if !conn.WaitForStateChange(ctx, state) {
			return nil, context.Cause(ctx)
		}
	}
	if err := monitor.Sending(); err != nil {
		return nil, err
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: r.descriptor.IsStreamingServer()}, r.path())
	if err != nil {
		return nil, classify.Transport(r.server.secrets.ScrubError(err), false)
	}
	// Even with retries off, gRPC resends a call that the peer claims not to have begun.
	// Asking for the context rules that out.
	stream.Context()
	return stream, nil
}

// exchange sends the request and gathers the answer. It also reports whether any message came.
func (r *request) exchange(
	ctx context.Context, stream grpc.ClientStream, attempt *tools.Attempt,
) (reply tools.Reply, received bool, err error) {
	if err := stream.SendMsg(r.message); err != nil && !errors.Is(err, io.EOF) { // after EOF, RecvMsg has the cause
		return reply, false, err
	}
	reply.Status, reply.Final, reply.Header = http.StatusOK, true, http.Header{"Content-Type": {"application/json"}}
	if !r.descriptor.IsStreamingServer() {
		reply.Body, err = r.receive(stream)
		if err == nil {
			err = attempt.MakeRoom(ctx, len(reply.Body))
		}
		return reply, false, err
	}
	for list := []byte("["); ; received = true {
		item, err := r.receive(stream)
		if errors.Is(err, io.EOF) {
			reply.Body = append(list, ']')
			return reply, received, nil
		}
		if err != nil {
			return reply, received, err
		}
		attempt.Monitor.Alive(nil)
		// Past the limit the rest is still read, since only its end says whether the call succeeded.
		reply.Cut = reply.Cut || len(list)+len(item)+2 > tools.MaxReply
		if reply.Cut {
			continue
		}
		if err := attempt.MakeRoomToGrow(ctx, len(list)+len(item)); err != nil {
			return reply, true, err
		}
		if received {
			list = append(list, ',')
		}
		list = append(list, item...)
	}
}

func (r *request) receive(stream grpc.ClientStream) (jsontext.Value, error) {
	message := dynamicpb.NewMessage(r.descriptor.Output())
	if err := stream.RecvMsg(message); err != nil {
		return nil, err
	}
	text, err := protojson.MarshalOptions{Resolver: r.types, UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		// The call has succeeded, so an answer that has no JSON form, such as an Any of an unknown type, is given as text.
		return json.Marshal(prototext.MarshalOptions{Resolver: r.types}.Format(message))
	}
	value := jsontext.Value(text)
	err = value.Compact() // protojson varies its spaces on purpose
	return value, err
}
