package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

// TLS returns a new client configuration. Settings may be nil. A private CA replaces the system's,
// so that no public one can vouch for a private upstream.
func TLS(settings *tools.TLS) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings == nil {
		return config, nil
	}
	config.ServerName = settings.ServerName
	if settings.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(settings.CA)) {
			return nil, errors.New("tls: ca holds no PEM certificate; " + fromFile)
		}
	}
	if (settings.Cert == "") != (settings.Key == "") {
		return nil, errors.New("tls: cert and key must be set together")
	}
	if settings.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(settings.Cert), []byte(settings.Key))
		if err != nil {
			return nil, fmt.Errorf("%w; cert and key are PEM text, and %s", err, fromFile)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

const fromFile = "to read a file, write ${file:PATH}"

// tokenTLS suits a token server, which is often a public host even when the upstream is private.
func tokenTLS(settings tools.TLS) (*tls.Config, error) {
	config, err := TLS(&tools.TLS{Cert: settings.Cert, Key: settings.Key})
	if err != nil || settings.CA == "" {
		return config, err
	}
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		return nil, err
	}
	config.RootCAs.AppendCertsFromPEM([]byte(settings.CA))
	return config, nil
}
