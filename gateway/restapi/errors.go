package restapi

import (
	"context"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/proto/restjson"
)

// WriteError answers with an error of the gateway's, or one that carries a gRPC status.
func WriteError(w http.ResponseWriter, err error) {
	httpStatus, fault := grpcapi.HTTPStatusOf(err)
	writeFault(w, httpStatus, fault)
}

// exchange is a response that knows its request, whose secrets no error may quote.
type exchange struct {
	http.ResponseWriter
	service Service
	request *http.Request
	body    []byte
}

// Unwrap is for http.ResponseController.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func writeFault(w http.ResponseWriter, httpStatus int, fault *status.Status) {
	if x, ok := w.(*exchange); ok && httpStatus < http.StatusInternalServerError {
		texts := append(grpcapi.Echoable(x.request), string(x.body))
		fault = status.New(fault.Code(), x.service.ScrubEcho(fault.Message(), texts...))
	}
	w.Header().Set("Content-Type", jsonType)
	switch httpStatus {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="toolgate"`)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(httpStatus)
	_, _ = w.Write(append(restjson.AppendFault(nil, fault), '\n'))
}

func handleError(
	_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error,
) {
	WriteError(w, err)
}

func handleRoutingError(
	_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int,
) {
	const format = "there is no route %s %.200s; /openapi.json lists them"
	writeFault(w, httpStatus, status.Newf(codes.NotFound, format, r.Method, r.URL.EscapedPath()))
}
