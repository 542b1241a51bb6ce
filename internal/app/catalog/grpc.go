package catalog

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/grpctool"
)

const (
	// reflectAtStart is how long a start waits, so that a server which is up has its tools from the first call.
	reflectAtStart = time.Second
	reflectTimeout = 30 * time.Second
	// A server is asked again this soon while it does not answer, and this seldom once it has.
	reflectRetry, reflectAgain = 2 * time.Second, time.Minute
)

func (c *Catalog) grpcPlans(file *config.File) (plans []plan) {
	for _, name := range slices.Sorted(maps.Keys(file.GRPCServers)) {
		settings := file.GRPCServers[name]
		p := plan{
			source: tools.GRPCKind + name, path: []string{"grpc_servers", name}, address: settings.Address,
			envelope:  tools.EnvelopeOf(settings.KeyHeader, settings.Metadata),
			selection: settings.Selection, fixed: settings.DescriptorSet != "",
			open: func(_ context.Context, secrets *redact.Secrets, changed func()) (upstream, error) {
				return openGRPC(settings, secrets, c.log.With("grpc_server", name), changed)
			},
		}
		settings.Selection = (tools.Selection{})
		if !p.fixed { // a descriptor set is read again at each reload
			p.settings = settings
		}
		plans = append(plans, p)
	}
	return plans
}

// grpcUpstream keeps a gRPC server's offers. While the server is down, it keeps the last that it knew.
type grpcUpstream struct {
	server   *grpctool.Server
	reflects bool
	secrets  *redact.Secrets
	log      *slog.Logger
	changed  func()

	stop     context.CancelFunc
	watching sync.WaitGroup
	tried    chan struct{}

	mu      sync.Mutex
	offers  []tools.Offer
	skipped []tools.Skipped
	failure error // of the latest reflection
}

func openGRPC(settings tools.GRPCServer, secrets *redact.Secrets, log *slog.Logger, changed func()) (upstream, error) {
	server, err := grpctool.New(settings, secrets)
	if err != nil {
		return nil, err
	}
	u := &grpcUpstream{
		server: server, reflects: settings.DescriptorSet == "", secrets: secrets,
		log: log, changed: changed, stop: func() {}, tried: make(chan struct{}),
	}
	if u.reflects {
		return u, nil
	}
	api, err := grpctool.ReadDescriptorSet(settings.DescriptorSet)
	if err != nil {
		u.Close()
		return nil, tools.Under(err, "descriptor_set")
	}
	u.offers, u.skipped = server.Offers(api)
	return u, nil
}

func (u *grpcUpstream) Offers() ([]tools.Offer, []tools.Skipped) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.offers, u.skipped
}

func (u *grpcUpstream) Problem() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.failure == nil {
		return ""
	}
	return "it did not describe itself: " + u.secrets.Quote(u.failure.Error(), 300)
}

func (u *grpcUpstream) Start() {
	asked := sync.OnceFunc(func() { close(u.tried) })
	if !u.reflects {
		asked()
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	u.stop = stop
	u.watching.Go(func() { u.watch(ctx, asked) })
	select {
	case <-u.tried:
	case <-time.After(reflectAtStart):
	}
}

func (u *grpcUpstream) Tried() <-chan struct{} { return u.tried }

func (u *grpcUpstream) watch(ctx context.Context, asked func()) {
	var known *grpctool.API
	for failing := false; ctx.Err() == nil; {
		attempt, cancel := context.WithTimeout(ctx, reflectTimeout)
		api, err := u.server.Reflect(attempt)
		cancel()
		wait := reflectRetry
		if err == nil {
			wait = reflectAgain
			if !api.Equal(known) {
				known = api
				u.offer(api)
			}
		} else if !failing && ctx.Err() == nil {
			u.log.Warn("a gRPC server did not describe itself, and will be asked again", "error", err)
		}
		u.mu.Lock()
		u.failure, failing = err, err != nil
		u.mu.Unlock()
		asked()
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func (u *grpcUpstream) offer(api *grpctool.API) {
	offers, skipped := u.server.Offers(api)
	u.mu.Lock()
	u.offers, u.skipped = offers, skipped
	u.mu.Unlock()
	u.changed()
}

func (u *grpcUpstream) Retire() { u.stop() }

func (u *grpcUpstream) Close() {
	u.stop()
	u.watching.Wait()
	_ = u.server.Close() // it fails only if it is closed already
}
