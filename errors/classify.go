package errors

import (
	"net/http"
	"strconv"
	"time"
)

const (
	maxWait  = 366 * 24 * time.Hour
	maxCause = 300
)

// Classify returns nil for a success, and else what the failure means for a read.
func Classify(r Response, _ time.Time) *Failure {
	if r.Reported {
		return Fail(ToolError, Reported, Quote(Salient(string(r.Body), maxCause), maxCause))
	}
	if r.Status/100 == 2 {
		return nil
	}
	failure := Fail(codeOfStatus(r.Status), reachOfStatus(r.Status), "HTTP "+strconv.Itoa(r.Status)+" "+Quote(string(r.Body), maxCause))
	if seconds, err := strconv.Atoi(r.Header.Get("Retry-After")); err == nil {
		failure.Wait = time.Duration(seconds) * time.Second
	}
	failure.Rule = "status"
	return failure
}

func reachOfStatus(status int) Reach {
	if status/100 == 4 && status != http.StatusRequestTimeout && status != 499 || status == 301 || status == 307 || status == 308 {
		return Rejected
	}
	return Unclear
}

func codeOfStatus(status int) Code {
	switch status {
	case http.StatusUnauthorized:
		return BadCredentials
	case http.StatusNotFound:
		return NotFound
	case http.StatusRequestTimeout:
		return Timeout
	case http.StatusTooManyRequests:
		return RateLimited
	}
	switch status / 100 {
	case 3:
		return Redirected
	case 4:
		return BadRequest
	}
	return Unavailable
}
