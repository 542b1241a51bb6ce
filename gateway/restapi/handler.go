// Package restapi serves the API over REST: grpc-gateway in process, in front of grpcapi's Service.
package restapi

import (
	"context"
	_ "embed"
	"net/http"
	"slices"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Prefix starts the path of every route. Such a path must reach the handler uncleaned, since it may hold a run's name.
const Prefix = "/v1/"

//go:embed openapi.json
var openAPI []byte

// ServeOpenAPI serves the document that describes the routes.
func ServeOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", jsonType)
	_, _ = w.Write(openAPI)
}

// Service is the API, with the check that comes before a body is read.
type Service interface {
	toolgatev1.CallServiceServer
	toolgatev1.ToolServiceServer
	toolgatev1.RunServiceServer
	toolgatev1.TurnServiceServer
	toolgatev1.LedgerServiceServer
	toolgatev1.AdminServiceServer
	Admit(ctx context.Context, headers grpcapi.Headers) (context.Context, error)
	ScrubEcho(message string, request ...string) string
}

type handler struct {
	service Service
	mux     *runtime.ServeMux
}

// New returns the handler of the paths under Prefix.
func New(service Service) (http.Handler, error) {
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, marshaler{}),
		runtime.SetQueryParameterParser(marshaler{}),
		runtime.WithIncomingHeaderMatcher(func(string) (string, bool) { return "", false }), // Admit has read them
		runtime.WithUnescapingMode(runtime.UnescapingModeAllCharacters),
		runtime.WithDisablePathLengthFallback(), // curl labels JSON as a form
		runtime.WithMiddlewares(refuseUnread),
		runtime.WithForwardResponseOption(markReply),
		runtime.WithErrorHandler(handleError),
		runtime.WithRoutingErrorHandler(handleRoutingError),
	)
	// The mux tries the newest route first, so the busiest, CallTool, is registered last.
	ctx, h := context.Background(), &handler{service, mux}
	err := errors.Join(
		toolgatev1.RegisterAdminServiceHandlerServer(ctx, mux, service),
		toolgatev1.RegisterLedgerServiceHandlerServer(ctx, mux, service),
		serveFile(mux, toolgatev1.AdminService_Backup_FullMethodName, service.Backup),
		serveFile(mux, toolgatev1.LedgerService_ExportLedger_FullMethodName, service.ExportLedger),
		toolgatev1.RegisterToolServiceHandlerServer(ctx, mux, service),
		toolgatev1.RegisterRunServiceHandlerServer(ctx, mux, service),
		toolgatev1.RegisterTurnServiceHandlerServer(ctx, mux, service),
		toolgatev1.RegisterCallServiceHandlerServer(ctx, mux, service),
		mux.HandlePath(http.MethodPost, "/v1/calls", h.callTool),
	)
	return h, err
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{ResponseWriter: w, service: h.service, request: r}
	if err := grpcapi.Guard(func() error { return h.serve(x, r) }); err != nil {
		x.body = nil // it has been released
		WriteError(x, err)
	}
}

func (h *handler) serve(w *exchange, r *http.Request) error {
	ctx, err := h.service.Admit(r.Context(), grpcapi.Headers{
		Authorization:  r.Header["Authorization"],
		IdempotencyKey: append(r.Header["Idempotency-Key"], r.Header["X-Idempotency-Key"]...),
		TraceParent:    r.Header["Traceparent"],
		User:           r.Header[grpcapi.UserHeader],
		Run:            r.Header[grpcapi.RunHeader],
		All:            r.Header,
	})
	if err != nil {
		return err
	}
	body, err := readBody(w.ResponseWriter, r)
	if err != nil {
		return err
	}
	defer body.release()
	w.body = body.Bytes()
	r = r.WithContext(ctx)
	r.Body, r.ContentLength = body, int64(body.Len())
	h.mux.ServeHTTP(w, r)
	return nil
}

// markReply adds what the Idempotency-Key draft asks for: a header on a replay, and 422 for a reused key.
func markReply(_ context.Context, w http.ResponseWriter, reply proto.Message) error {
	switch reply := reply.ProtoReflect().Interface().(type) { // which unwraps a route's response_body
	case *toolgatev1.BeginCallResponse:
		markCall(w, reply.Call)
	case *toolgatev1.CallBatchResponse:
		markReplay(w, reply.Calls...)
	case *toolgatev1.ExecuteTurnResponse:
		markReplay(w, reply.Calls...)
	}
	return nil
}

func markCall(w http.ResponseWriter, call *toolgatev1.Call) {
	markReplay(w, call)
	if call.GetCode() == string(errors.KeyReused) {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
}

func markReplay(w http.ResponseWriter, calls ...*toolgatev1.Call) {
	if len(calls) > 0 && !slices.ContainsFunc(calls, func(c *toolgatev1.Call) bool { return !c.GetReplayed() }) {
		w.Header().Set("Idempotent-Replayed", "true")
	}
}
