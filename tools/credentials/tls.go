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
			return nil, tools.Under(errors.New("holds no PEM certificate; "+fromFile), "tls", "ca")
		}
	}
	if (settings.Cert == "") != (settings.Key == "") {
		return nil, tools.Under(errors.New("cert and key must be set together"), "tls")
	}
	if settings.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(settings.Cert), []byte(settings.Key))
		if err != nil {
			return nil, tools.Under(fmt.Errorf("cert and key must be a pair, as PEM text (%w); %s", err, fromFile), "tls")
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
