package grpcapi

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/proto/restjson"
)

// smallAnswer is the size up to which an answer is not followed on its way.
const smallAnswer = 2 << 10

// meterUnary counts a large request while it is served, and a large answer until it has been read.
func meterUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	c, hasToken := ctx.Value(callerKey{}).(*caller)
	if !hasToken {
		return next(ctx, request)
	}
	size, limit := proto.Size(request.(proto.Message)), SizeLimit(info.FullMethod)
	c.upload.arrived(size)
	if size > limit {
		return nil, TooLarge(limit)
	}
	release, err := c.upload.connection.memory.Reserve(c.who.Name, size)
	if err != nil {
		return nil, StatusOf(err)
	}
	defer release()
	response, err := next(ctx, request)
	if err != nil {
		return nil, err
	}
	return &meteredAnswer{message: response.(proto.Message), caller: c}, nil
}

// meteredAnswer learns how far it has been sent, if it is large, by being the pool to which gRPC returns each of its parts.
type meteredAnswer struct {
	mem.NopBufferPool
	message proto.Message
	caller  *caller

	transfer  *gateway.Transfer
	done      func()
	partsLeft atomic.Int32
}

func (a *meteredAnswer) marshal() (parts mem.BufferSlice, err error) {
	room := proto.Size(a.message)
	if room > smallAnswer {
		room += smallAnswer // gRPC returns no buffer of a small capacity, which this keeps the last part from being
	}
	data, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(make([]byte, 0, room), a.message)
	if err != nil || len(data) <= smallAnswer {
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	}
	a.message = nil
	a.transfer, a.done = a.caller.upload.connection.startTransfer(a.caller.who.Name, len(data), AnswerStall)
	for from := 0; from < len(data); from += partSize {
		a.partsLeft.Add(1)
		parts = append(parts, mem.NewBuffer(new(data[from:min(from+partSize, len(data))]), a))
	}
	return parts, nil
}

// Put implements mem.BufferPool.
func (a *meteredAnswer) Put(*[]byte) {
	a.transfer.Moved()
	if a.partsLeft.Add(-1) == 0 {
		a.done()
	}
}

// meteredCodec is gRPC's own codec, for all but a meteredAnswer and a large request.
type meteredCodec struct{ encoding.CodecV2 }

// Unmarshal counts a large request's items before it decodes any.
func (c meteredCodec) Unmarshal(data mem.BufferSlice, v any) error {
	request, isMessage := v.(proto.Message)
	if !isMessage || data.Len() <= 2*restjson.MaxItems { // an item takes at least two bytes
		return c.CodecV2.Unmarshal(data, v)
	}
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	if countItems(whole.ReadOnlyData(), request.ProtoReflect().Descriptor()) > restjson.MaxItems {
		return restjson.ErrTooManyItems
	}
	return proto.Unmarshal(whole.ReadOnlyData(), request)
}

func (c meteredCodec) Marshal(v any) (mem.BufferSlice, error) {
	if answer, isMetered := v.(*meteredAnswer); isMetered {
		return answer.marshal()
	}
	return c.CodecV2.Marshal(v)
}

// meterStream cuts off the reader of a file, if it stalls.
func meterStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	c, hasToken := stream.Context().Value(callerKey{}).(*caller)
	if !hasToken {
		return next(service, stream)
	}
	return next(service, &fileStream{stream, c, info.FullMethod})
}

type fileStream struct {
	grpc.ServerStream
	caller *caller
	method string
}

func (s *fileStream) RecvMsg(request any) error {
	err := s.ServerStream.RecvMsg(request)
	s.caller.upload.arrived(proto.Size(request.(proto.Message)))
	return err
}

// SendMsg blocks while the parts before it have not been read.
func (s *fileStream) SendMsg(part any) error {
	patience, kept := Stall(s.method)
	_, done := s.caller.upload.connection.startTransfer(s.caller.who.Name, kept, patience)
	defer done()
	return s.ServerStream.SendMsg(part)
}
