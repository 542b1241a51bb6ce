package grpcapi

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/panics"
)

// statusTable gives each of the gateway's errors its status, for every transport.
var statusTable = []struct {
	err  error
	code codes.Code
	http int
}{
	{errors.ErrInvalid, codes.InvalidArgument, http.StatusBadRequest},
	{errors.ErrUnauthenticated, codes.Unauthenticated, http.StatusUnauthorized},
	{errors.ErrForbidden, codes.PermissionDenied, http.StatusForbidden},
	{errors.ErrNotFound, codes.NotFound, http.StatusNotFound},
	{errors.ErrConflict, codes.FailedPrecondition, http.StatusConflict},
	{errors.ErrTooLarge, codes.ResourceExhausted, http.StatusRequestEntityTooLarge},
	{errors.ErrUnavailable, codes.Unavailable, http.StatusServiceUnavailable},
	{context.Canceled, codes.Canceled, 499},
	{context.DeadlineExceeded, codes.DeadlineExceeded, http.StatusGatewayTimeout},
}

var errInternal = status.Error(codes.Internal, "the gateway failed; its log has the cause")

// StatusOf gives an error its gRPC status. An unexpected error is logged, and its text is withheld.
func StatusOf(err error) error {
	for _, row := range statusTable {
		if errors.Is(err, row.err) {
			return status.Error(row.code, err.Error())
		}
	}
	if _, ok := status.FromError(err); ok { // which includes nil
		return err
	}
	slog.Error("a request failed", "error", err)
	return errInternal
}

// HTTPStatusOf returns an error's HTTP status, with the gRPC status that holds its text.
func HTTPStatusOf(err error) (int, *status.Status) {
	converted := status.Convert(StatusOf(err))
	for _, row := range statusTable {
		if row.code == converted.Code() {
			return row.http, converted
		}
	}
	return runtime.HTTPStatusFromCode(converted.Code()), converted
}

// ScrubEcho makes an error fit to send, if it may quote the texts of a request.
func (s *Service) ScrubEcho(message string, request ...string) string {
	return s.gateway.ScrubEcho(message, request...)
}

// Echoable returns the texts of a request, other than its body, that an error may quote.
func Echoable(r *http.Request) []string {
	query, _ := url.QueryUnescape(r.URL.RawQuery)
	texts := []string{r.Host, r.URL.Path, r.URL.EscapedPath(), r.URL.RawQuery, query}
	return slices.Concat(texts, r.Header["Origin"], r.Header["Content-Encoding"])
}

// scrubError is ScrubEcho for a gRPC method's error, which may be nil.
func (s *Service) scrubError(err error, request any) error {
	if err == nil {
		return nil
	}
	message, _ := request.(proto.Message)
	texts, _ := proto.Marshal(message) // it has just been unmarshalled
	fault := status.Convert(err)
	return status.Error(fault.Code(), s.ScrubEcho(fault.Message(), string(texts)))
}

func invalid(format string, args ...any) error {
	return StatusOf(fmt.Errorf("%w: %s", errors.ErrInvalid, fmt.Sprintf(format, args...)))
}

// Guard runs a request's handler. A panic in it fails that request alone.
func Guard(handle func() error) (err error) {
	if panics.Guard(slog.Default(), "serving a request", func() { err = handle() }) != nil {
		return errInternal
	}
	return err
}
