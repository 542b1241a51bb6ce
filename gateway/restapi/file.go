package restapi

import (
	"context"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/proto/restjson"
)

// serveFile serves a streaming method as the bare bytes of its parts. grpc-gateway has no streams in process.
func serveFile[Request, Part any](
	mux *runtime.ServeMux, method string, serve func(*Request, grpc.ServerStreamingServer[Part]) error,
) error {
	route, _ := restjson.RouteOf(method)
	return mux.HandlePath(route.Method, route.Path(), func(w http.ResponseWriter, r *http.Request, _ map[string]string) {
		request := new(Request)
		if err := readRequest(r, any(request).(proto.Message)); err != nil {
			WriteError(w, status.Error(codes.InvalidArgument, err.Error()))
			return
		}
		f := &file[Part]{ctx: r.Context(), w: w}
		f.finish(grpcapi.Guard(func() error { return serve(request, f) }))
	})
}

func readRequest(r *http.Request, request proto.Message) error {
	return errors.Join(r.Body.(*body).Decode(request), r.ParseForm(), restjson.SetQuery(request, r.Form))
}

// file is a stream that writes to a response.
type file[Part any] struct {
	grpc.ServerStream // only its Context is used
	ctx               context.Context
	w                 http.ResponseWriter
	begun             bool
}

func (f *file[Part]) Context() context.Context { return f.ctx }

func (f *file[Part]) Send(part *Part) error {
	if !f.begun {
		f.begun = true
		f.w.Header().Set("Content-Type", "application/octet-stream")
	}
	_, err := f.w.Write(any(part).(interface{ GetData() []byte }).GetData())
	return err
}

// finish breaks the connection after an error in mid-file, so that the client can't mistake a part for the whole.
func (f *file[Part]) finish(err error) {
	switch {
	case err != nil && f.begun:
		panic(http.ErrAbortHandler)
	case err != nil:
		WriteError(f.w, err)
	}
}
