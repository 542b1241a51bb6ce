package grpctool

import (
	"context"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/toolgate/toolgate/errors"
)

// maxDescriptors is the most bytes of descriptors that one server may have.
const maxDescriptors = 64 << 20

// The two versions of reflection have the same messages, and many servers have only the older.
var reflectionMethods = []string{
	reflection.ServerReflection_ServerReflectionInfo_FullMethodName,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
}

// Reflect asks the server for its services.
func (s *Server) Reflect(ctx context.Context) (*API, error) {
	md, credential, err := s.outgoing(ctx, nil)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, md))
	defer cancel()
	for _, method := range reflectionMethods {
		api, err := s.reflect(ctx, method)
		if status.Code(err) == codes.Unauthenticated {
			_ = s.credentials.Refused(credential) // so that the next try has a new token
		}
		if status.Code(err) != codes.Unimplemented {
			return api, err
		}
	}
	return nil, errors.New("the server has no reflection: turn it on, or give a descriptor_set")
}

func (s *Server) reflect(ctx context.Context, method string) (*API, error) {
	stream, err := s.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return nil, err
	}
	r := reflector{stream: stream, have: map[string]bool{}}
	listed, err := r.ask(&question{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}})
	if err != nil {
		return nil, err
	}
	if refusal := listed.GetErrorResponse(); refusal != nil {
		return nil, fmt.Errorf("the server did not list its services: %q", refusal.GetErrorMessage())
	}
	var services []string
	for _, service := range listed.GetListServicesResponse().GetService() {
		services = append(services, service.GetName())
		subject := &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service.GetName()}
		if _, err := r.ask(&question{MessageRequest: subject}); err != nil {
			return nil, err
		}
	}
	if err := r.fetchImports(); err != nil {
		return nil, err
	}
	return newAPI(&r.set, services)
}

type question = reflection.ServerReflectionRequest

type reflector struct {
	stream grpc.ClientStream
	set    descriptorpb.FileDescriptorSet
	have   map[string]bool
	size   int
}

// fetchImports asks for the files that the server did not send along. One that it lacks costs only the methods that need it.
func (r *reflector) fetchImports() error {
	asked := map[string]bool{}
	for i := 0; i < len(r.set.File); i++ { // the list grows
		for _, name := range r.set.File[i].GetDependency() {
			if r.have[name] || asked[name] {
				continue
			}
			asked[name] = true
			subject := &reflection.ServerReflectionRequest_FileByFilename{FileByFilename: name}
			if _, err := r.ask(&question{MessageRequest: subject}); err != nil {
				return err
			}
		}
	}
	return nil
}

// ask makes one request, and keeps the new files in its response.
func (r *reflector) ask(request *question) (*reflection.ServerReflectionResponse, error) {
	if err := r.stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) { // after EOF, RecvMsg has the cause
		return nil, err
	}
	response := new(reflection.ServerReflectionResponse)
	if err := r.stream.RecvMsg(response); err != nil {
		return nil, err
	}
	for _, encoded := range response.GetFileDescriptorResponse().GetFileDescriptorProto() {
		file := new(descriptorpb.FileDescriptorProto)
		if err := proto.Unmarshal(encoded, file); err != nil {
			return nil, fmt.Errorf("reading a descriptor: %w", err)
		}
		if r.have[file.GetName()] {
			continue
		}
		r.size += len(encoded)
		if r.size > maxDescriptors {
			return nil, fmt.Errorf("the server has over %d MB of descriptors", maxDescriptors>>20)
		}
		r.have[file.GetName()], r.set.File = true, append(r.set.File, file)
	}
	return response, nil
}
