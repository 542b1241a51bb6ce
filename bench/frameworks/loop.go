package frameworks

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/rig"
)

// Time runs one of the loops, and returns what it measured, with the CPU time of its own process.
//
// A loop takes the arguments CALLERS, WARM_UP_SECONDS and SECONDS. It prints one JSON object for the stretch after the
// warm-up: its "seconds" and "cpu_seconds", how many "runs" the function had, and each call's time in "latencies".
func Time(
	ctx context.Context, system *rig.System, loop Program, callers int, span time.Duration,
) (sample load.Sample, cpu time.Duration, err error) {
	args := []string{strconv.Itoa(callers), fmt.Sprint(span.Seconds() / 4), fmt.Sprint(span.Seconds())}
	env := append(system.AgentEnv(), "DATABASE_URL="+system.DatabaseURL)
	cmd := system.Program(ctx, slices.Concat(loop.Command, args), env)
	var log bytes.Buffer
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		return sample, 0, fmt.Errorf("%w\n%s", err, &log)
	}
	var measured struct {
		Seconds    float64   `json:"seconds"`
		CPUSeconds float64   `json:"cpu_seconds"`
		Runs       int       `json:"runs"`
		Latencies  []float64 `json:"latencies"`
	}
	if err := json.Unmarshal(output, &measured); err != nil {
		return sample, 0, err
	}
	if measured.Runs == 0 || measured.Runs != len(measured.Latencies) {
		return sample, 0, fmt.Errorf("the function ran %d times in %d calls", measured.Runs, len(measured.Latencies))
	}
	sample.Elapsed = seconds(measured.Seconds)
	for _, latency := range measured.Latencies {
		sample.Latencies = append(sample.Latencies, seconds(latency))
	}
	slices.Sort(sample.Latencies)
	return sample, seconds(measured.CPUSeconds), nil
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
