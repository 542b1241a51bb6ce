package scorecard

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/bench/upstream"
)

// Fault is something that goes wrong with one intended effect.
type Fault struct {
	Name string
	// reply is what the upstream does after the first effect.
	reply func(w http.ResponseWriter, r *http.Request, receipt []byte)
	// play acts as the caller, and returns what it was told.
	play func(context.Context, *trial) (string, error)
}

// Faults ends with the kill, which would disturb whatever earlier faults left running.
var Faults = []Fault{
	{"reply lost, resent", drop, resend},
	{"timeout, resent", hang, resend},
	{"100 resends at once", dawdle, stampede},
	{"key reused with other arguments", answer, reuseKey},
	{"reply lost, new key", drop, retryWithNewKey},
	{"caller gave up, new key", dawdle, giveUpAndRetry},
	{"answer delivered but lost, new key", answer, retryWithNewKey},
	{"kill -9 mid-call, resent", hang, killAndResend},
}

const dawdling = 300 * time.Millisecond

func answer(w http.ResponseWriter, _ *http.Request, receipt []byte) { upstream.Reply(w, receipt) }
func drop(http.ResponseWriter, *http.Request, []byte)               { upstream.HangUp() }
func hang(_ http.ResponseWriter, r *http.Request, _ []byte)         { <-r.Context().Done() }

func dawdle(w http.ResponseWriter, _ *http.Request, receipt []byte) {
	time.Sleep(dawdling)
	upstream.Reply(w, receipt)
}

func resend(ctx context.Context, t *trial) (string, error) {
	return then(t.send(ctx, t.call), t.send(ctx, t.call)), nil
}

func retryWithNewKey(ctx context.Context, t *trial) (string, error) {
	return then(t.send(ctx, t.call), t.send(ctx, t.rekeyed())), nil
}

func reuseKey(ctx context.Context, t *trial) (string, error) {
	other := t.newCall()
	other.Key = t.call.Key
	return then(t.send(ctx, t.call), t.send(ctx, other)), nil
}

func stampede(ctx context.Context, t *trial) (string, error) {
	var mu sync.Mutex
	counts := map[string]int{}
	_, err := load.Work(func(ctx context.Context, _ int) error {
		told := t.send(ctx, t.call)
		mu.Lock()
		defer mu.Unlock()
		counts[told]++
		return nil
	}).Times(ctx, 100, 100)
	var parts []string
	for _, told := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d × %s", counts[told], told))
	}
	return strings.Join(parts, "; "), err
}

func giveUpAndRetry(ctx context.Context, t *trial) (string, error) {
	impatient, giveUp := context.WithCancel(ctx)
	defer giveUp()
	first, err := t.interrupt(impatient, giveUp)
	if err != nil {
		return "", err
	}
	err = rig.Sleep(ctx, 2*dawdling)
	return then(first, t.send(ctx, t.rekeyed())), err
}

func killAndResend(ctx context.Context, t *trial) (string, error) {
	first, err := t.interrupt(ctx, t.Kill)
	if err != nil {
		return "", err
	}
	if err := t.Start(ctx); err != nil {
		return "", err
	}
	return then(first, t.send(ctx, t.call)), nil
}

func then(first, second string) string { return first + " → " + second }
