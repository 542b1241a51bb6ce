package grpcapi

import (
	"context"
	"crypto/tls"
	"runtime"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/toolgate/toolgate/gateway"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// streamWorkers is the size of gRPC's pool of goroutines, which saves growing a new stack for each call.
// A call holds one until it is answered. When all are taken, gRPC starts a goroutine for the call.
var streamWorkers = uint32(max(256, 16*runtime.GOMAXPROCS(0)))

// NewServer returns a gRPC server with the API, health and reflection. With no TLS configuration, it uses none.
func NewServer(s *Service, config *tls.Config) *grpc.Server {
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	server := grpc.NewServer(
		grpc.Creds(metering{security, s}),
		grpc.ForceServerCodecV2(meteredCodec{encoding.GetCodecV2(protocodec.Name)}),
		grpc.InTapHandle(s.admitStream),
		grpc.ChainUnaryInterceptor(s.guardUnary, meterUnary),
		grpc.ChainStreamInterceptor(s.guardStream, meterStream),
		grpc.MaxRecvMsgSize(gateway.MaxTurn),
		grpc.NumStreamWorkers(streamWorkers),
		// With fixed windows, gRPC sends no pings to estimate the bandwidth.
		grpc.StaticStreamWindowSize(1<<20),
		grpc.StaticConnWindowSize(gateway.MaxRequest),
		grpc.ConnectionTimeout(10*time.Second),
		// A client that pings through a long wait must not be cut off.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	v1.RegisterCallServiceServer(server, s)
	v1.RegisterToolServiceServer(server, s)
	v1.RegisterRunServiceServer(server, s)
	v1.RegisterTurnServiceServer(server, s)
	v1.RegisterLedgerServiceServer(server, s)
	v1.RegisterAdminServiceServer(server, s)
	healthv1.RegisterHealthServer(server, &health{gateway: s.gateway, server: server})
	reflection.Register(server)
	return server
}

// admitStream runs before a request's message is read. Health and reflection need no token.
func (s *Service) admitStream(ctx context.Context, info *tap.Info) (context.Context, error) {
	if !strings.HasPrefix(info.FullMethodName, "/toolgate.") {
		return ctx, nil
	}
	c, err := s.admit(ctx, headersOf(info.Header))
	if err != nil {
		return ctx, err
	}
	c.Context, c.upload = connectionOf(ctx).beginUpload(ctx, c.who.Name)
	return c, nil
}

func (s *Service) guardUnary(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler,
) (any, error) {
	var response any
	err := Guard(func() (err error) {
		response, err = next(ctx, request)
		return err
	})
	return response, s.scrubError(err, request)
}

func (s *Service) guardStream(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler,
) error {
	return s.scrubError(Guard(func() error { return next(service, stream) }), nil)
}

// health answers as /readyz does.
type health struct {
	healthv1.UnimplementedHealthServer
	gateway *gateway.Gateway
	server  *grpc.Server
}

func (h *health) Check(ctx context.Context, request *healthv1.HealthCheckRequest) (*healthv1.HealthCheckResponse, error) {
	if _, known := h.server.GetServiceInfo()[request.GetService()]; !known && request.GetService() != "" {
		return nil, status.Error(codes.NotFound, "unknown service")
	}
	if h.gateway.Ready(ctx) != nil {
		return &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_SERVING}, nil
}

func (h *health) Watch(request *healthv1.HealthCheckRequest, stream healthv1.Health_WatchServer) error {
	ctx, last := stream.Context(), healthv1.HealthCheckResponse_UNKNOWN
	for tick := time.Tick(time.Second); ; {
		now, err := h.Check(ctx, request)
		if err != nil {
			now = &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_SERVICE_UNKNOWN}
		}
		if now.Status != last {
			if err := stream.Send(now); err != nil {
				return err
			}
			last = now.Status
		}
		select {
		case <-ctx.Done():
			return StatusOf(ctx.Err())
		case <-tick:
		}
	}
}
