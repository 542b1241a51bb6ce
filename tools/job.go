package tools

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/classify"
)

// Job says how to follow work that goes on after the upstream has accepted a call.
type Job struct {
	// Tool is the read that reports on the job.
	Tool string `json:"tool"`
	// Arguments is CEL over args, and over the result and the headers of the reply that accepted the call.
	Arguments string `json:"arguments"`
	// Done and Failed are CEL over args and the read's result.
	Done    string   `json:"done"`
	Failed  string   `json:"failed"`
	Timeout Duration `json:"timeout,omitzero"`
}

// JobTimeout is how long a job may run unless its tool says otherwise.
const JobTimeout = time.Hour

type compiledJob struct{ arguments, done, failed *expression }

var jobScope = newScope(argsVariable, resultVariable, cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)))

func (t *Tool) compileJob() (err error) {
	if t.Job == nil {
		return nil
	}
	job := *t.Job // the definition's own may be shared with other tools
	job.Timeout = cmp.Or(job.Timeout, Duration(JobTimeout))
	t.Job = &job
	required := [][2]string{{"tool", job.Tool}, {"arguments", job.Arguments}, {"done", job.Done}, {"failed", job.Failed}}
	for _, setting := range required {
		if strings.TrimSpace(setting[1]) == "" {
			return settingf(setting[0], "is missing")
		}
	}
	if t.job.arguments, err = jobScope.compile(job.Arguments, types.MapKind); err != nil {
		return Under(err, "arguments")
	}
	if t.job.done, err = reportScope.compile(job.Done, types.BoolKind); err != nil {
		return Under(err, "done")
	}
	t.job.failed, err = reportScope.compile(job.Failed, types.BoolKind)
	return Under(err, "failed")
}

// JobArguments makes the arguments of the read that reports on a call's job. Headers are as KeptHeaders gives them.
func (t *Tool) JobArguments(args, accepted jsontext.Value, headers string) (jsontext.Value, error) {
	return t.job.arguments.arguments(args, variables{"result": lazyJSON(accepted), "headers": celHeadersOf(headers)})
}

// JudgeJob reads that read's result. A job that has ended with no failure has succeeded.
// An error means that the result says nothing of the job, which may well be running.
func (t *Tool) JudgeJob(call *Call, report jsontext.Value, now time.Time) (ended bool, failure *errors.Failure, err error) {
	vars := call.with(variables{"result": lazyJSON(report)})
	// A report often lacks the field of an error until there is one, so a fault in this condition means "not failed".
	if failed, _ := t.job.failed.holds(vars); !failed {
		ended, err = t.job.done.holds(vars)
		return ended, nil, err
	}
	response := errors.Response{Status: http.StatusOK, Body: report, Reported: true, Changes: t.Effect != errors.Read}
	failure = cmp.Or(classify.Response(response, now), errors.Fail(errors.ToolError, errors.Reported, ""))
	// The report gives the cause and the verdict. Its code would describe the job's fault as if it were the call's.
	failure.Code, failure.Reach, failure.Rule, failure.AnswerLost = errors.ToolError, errors.Reported, "job.failed", false
	failure.Cause = strings.TrimSuffix("its job failed: "+failure.Cause, ": ")
	return true, failure, nil
}
