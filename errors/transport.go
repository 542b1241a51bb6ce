package errors

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"regexp"
	"strings"
	"syscall"
)

// Transport classifies an attempt that got no whole reply. sent is whether any of the request may have left.
// The cause is in our own words, so that no address reaches the model.
func Transport(err error, sent bool) *Failure {
	if failure, ok := AsType[*Failure](err); ok {
		return failure
	}
	failure := unsent(err)
	if sent {
		failure = unanswered(err)
	}
	failure.Rule = "transport"
	if err != nil {
		failure.Detail = excerpt(withoutQueries(err.Error()))
	}
	return failure
}

func unsent(err error) *Failure {
	dns, isDNS := AsType[*net.DNSError](err)
	switch {
	case Is(err, context.Canceled):
		return Fail(Cancelled, Unsent, "it was never sent")
	case isDNS && dns.IsNotFound:
		return Fail(Unreachable, Unsent, "its host name is not known")
	case isDNS:
		return Fail(Unreachable, Unsent, "its host name could not be looked up")
	case timedOut(err):
		return Fail(Unreachable, Unsent, "no connection was made in time")
	case Is(err, syscall.ECONNREFUSED):
		return Fail(Unreachable, Unsent, "the connection was refused")
	case tlsFault(err) != "":
		return Fail(TLSFailed, Unsent, tlsFault(err))
	}
	return Fail(Unreachable, Unsent, "no connection could be made")
}

func unanswered(err error) *Failure {
	switch {
	case Is(err, context.Canceled):
		return Fail(Cancelled, Unclear, "no answer had come yet")
	case timedOut(err):
		return Fail(Timeout, Unclear, "no whole answer came in time")
	case tlsFault(err) != "":
		return Fail(TLSFailed, Unclear, tlsFault(err))
	case Is(err, io.ErrUnexpectedEOF):
		return Fail(ConnectionLost, Unclear, "the answer was cut off")
	}
	return Fail(ConnectionLost, Unclear, "the connection broke after it was sent")
}

func timedOut(err error) bool {
	timeout, ok := AsType[net.Error](err)
	return ok && timeout.Timeout() || Is(err, context.DeadlineExceeded)
}

// tlsFault describes a TLS failure that no retry will mend, or returns "".
// Alerts have no exported type, and gRPC passes on only the text of any of these.
func tlsFault(err error) string {
	if err == nil {
		return ""
	}
	_, unverified := AsType[*tls.CertificateVerificationError](err)
	switch text := err.Error(); {
	case unverified || strings.Contains(text, "x509: "):
		return "its certificate could not be verified"
	case strings.Contains(text, "does not look like a TLS handshake") || strings.Contains(text, "HTTP response to HTTPS client"):
		return "the server does not speak TLS"
	case refusalAlert.MatchString(text):
		return "the server refused the TLS handshake"
	}
	return ""
}

var (
	refusalAlert = regexp.MustCompile(`remote error: tls: .*(?:certificate|handshake|protocol|unrecognized name|access denied|security)`)
	urlQuery     = regexp.MustCompile(`(/[^\s"?#]*)[?#](?:\\"|[^\s"])+`)
)

// withoutQueries removes the query and fragment of every URL, since keys travel there under any name.
func withoutQueries(text string) string {
	if !strings.ContainsAny(text, "?#") {
		return text
	}
	return urlQuery.ReplaceAllString(text, "$1")
}
