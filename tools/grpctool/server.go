// Package grpctool makes tools of a gRPC server's methods, from its reflection or a descriptor set.
package grpctool

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/credentials"
)

// Server is one gRPC upstream. It connects when it is first used.
type Server struct {
	conn        *grpc.ClientConn
	credentials *credentials.Source
	metadata    metadata.MD
	needs       tools.Needs
	keyHeader   string
	secrets     *redact.Secrets
}

// reconnect is far quicker than gRPC's own two minutes, since the breaker is what spares a server that is down.
var reconnect = grpc.ConnectParams{
	MinConnectTimeout: 20 * time.Second,
	Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, MaxDelay: 2 * time.Second,
		Multiplier: 1.6, Jitter: 0.2},
}

// New checks the settings, and does no I/O.
func New(settings tools.GRPCServer, secrets *redact.Secrets) (*Server, error) {
	source, err := credentials.New(settings.Auth, settings.TLS, secrets)
	if err != nil {
		return nil, err
	}
	s := &Server{credentials: source, metadata: metadata.New(settings.Metadata), secrets: secrets}
	s.keyHeader, s.needs = strings.ToLower(settings.KeyHeader), tools.NeedsIn(settings.Metadata)
	misspelt := tools.Under(tools.CheckPlaceholdersIn(settings.Metadata), "metadata")
	if err := cmp.Or(checkAddress(settings.Address), s.checkMetadata(), misspelt); err != nil {
		return nil, err
	}
	security, err := transportSecurity(settings)
	if err != nil {
		return nil, err
	}
	s.conn, err = grpc.NewClient(settings.Address,
		grpc.WithTransportCredentials(security), grpc.WithConnectParams(reconnect), grpc.WithUserAgent("toolgate"),
		grpc.WithDisableRetry(), grpc.WithDisableServiceConfig(), grpc.WithStatsHandler(trailerWatch{}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(tools.MaxReply)))
	return s, err
}

// Close ends the connection, and any call on it.
func (s *Server) Close() error { return s.conn.Close() }

func checkAddress(address string) error {
	u, err := url.Parse(address)
	if address == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https" || u.Scheme == "grpc") {
		return tools.Under(errors.New("must be host:port, with no scheme; set plaintext for a server without TLS"), "address")
	}
	return nil
}

var (
	metadataName  = regexp.MustCompile(`^[0-9a-z_.-]+$`)
	metadataValue = regexp.MustCompile(`^[ -~]*$`)
)

func (s *Server) checkMetadata() error {
	if _, query := s.credentials.Place(); query != "" {
		return tools.Under(errors.New("gRPC has no query, so api_key needs a header"), "auth")
	}
	if s.keyHeader != "" && !metadataName.MatchString(s.keyHeader) {
		return tools.Under(errors.New("is not a valid metadata name"), "key_header")
	}
	for name, values := range s.metadata {
		if !metadataName.MatchString(name) || strings.HasPrefix(name, "grpc-") {
			return tools.Under(errors.New("is not a valid metadata name"), "metadata", name)
		}
		if !strings.HasSuffix(name, "-bin") && !metadataValue.MatchString(values[0]) {
			return tools.Under(errors.New("must be printable ASCII"), "metadata", name)
		}
	}
	return nil
}

func transportSecurity(settings tools.GRPCServer) (grpccredentials.TransportCredentials, error) {
	if settings.Plaintext && settings.TLS != nil {
		return nil, tools.Under(errors.New("set plaintext or tls, not both"), "plaintext")
	}
	if settings.Plaintext {
		return insecure.NewCredentials(), nil
	}
	config, err := credentials.TLS(settings.TLS)
	return grpccredentials.NewTLS(config), err
}

// outgoing returns the metadata that every call carries, and the gateway's own credential if that is in it.
// A caller's value takes that credential's place. Reflection has no caller, and goes without such values.
func (s *Server) outgoing(ctx context.Context, behalf *tools.Behalf) (metadata.MD, credentials.Credential, error) {
	md := s.metadata.Copy()
	place, _ := s.credentials.Place()
	replacesOwn := false
	for name, values := range s.metadata {
		switch {
		case len(s.needs) == 0 || len(tools.NeedsOf(values[0])) == 0:
		case behalf == nil:
			md.Delete(name)
		default:
			filled, err := behalf.FillHeader(values[0])
			if err != nil {
				return nil, credentials.Credential{}, err
			}
			md.Set(name, filled)
			replacesOwn = replacesOwn || strings.EqualFold(name, place)
		}
	}
	if replacesOwn {
		return md, credentials.Credential{}, nil
	}
	credential, err := s.credentials.Get(ctx)
	if credential.Header != "" {
		md.Set(credential.Header, credential.Value)
	}
	return md, credential, err
}
