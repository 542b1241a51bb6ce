package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/toolgate/toolgate/client"
)

// selfSigned returns PEM that holds a certificate for loopback, and its key.
func selfSigned(t *testing.T) string {
	private := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate := Must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))(t)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(private))(t)}))
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	g := New(t, shop)
	serverPEM := selfSigned(t)
	server, caller := g.Write("server.pem", serverPEM), g.Write("caller.pem", selfSigned(t))
	g.Env = []string{"TOOLGATE_TLS_CERT=" + server, "TOOLGATE_TLS_KEY=" + server, "TOOLGATE_TLS_CLIENT_CA=" + caller}
	g.Restart()

	_, stderr := g.CLI(3, "call", "refund", amount, "--client-cert", caller)
	Contains(t, stderr, "certificate")
	g.CLI(3, "call", "refund", amount, "--ca", server)
	stdout, _ := g.CLI(0, "call", "refund", amount, "--ca", server, "--client-cert", caller)
	Contains(t, stdout, "refunds-1")

	overGRPC := func(certificates ...tls.Certificate) *client.Client {
		config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: certificates}
		config.RootCAs.AppendCertsFromPEM([]byte(serverPEM))
		conn := Must(grpc.NewClient("passthrough:///"+g.GRPC, grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(config))))(t)
		t.Cleanup(func() { _ = conn.Close() })
		return client.NewGRPC(conn, AgentToken)
	}
	failsWith(overGRPC().Call(t.Context(), "get_order", order))(t, codes.Unavailable)
	Call(t, overGRPC(Must(tls.LoadX509KeyPair(caller, caller))(t)), read, "get_order", order)

	g.Write("server.pem", selfSigned(t))
	g.Signal(syscall.SIGHUP)
	g.AwaitLog("reloaded")
	g.CLI(0, "tools", "list", "--ca", server, "--client-cert", caller) // which now trusts the new certificate alone
}
