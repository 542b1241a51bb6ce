package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
)

func Example() {
	c, err := client.New("http://127.0.0.1:7420", os.Getenv("TOOLGATE_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	call, err := c.Call(context.Background(), "refund", `{"order_id": "o_1", "amount": 500}`, client.Key("return-8841"))
	switch {
	case err != nil:
		log.Fatal(err) // it is safe to call again under the same key
	case call.Next == client.Continue:
		fmt.Println(call.Result)
	default:
		fmt.Println(call.Message) // for the model
	}
}

func TestACallIsSentOnce(t *testing.T) {
	for name, c := range map[string]struct {
		reply e2e.Step
		want  codes.Code
	}{
		"a warm connection breaks": {e2e.Drop, codes.Unavailable},
		"a redirect":               {e2e.Reply(307, "", "Location", "/v1/calls"), codes.Unknown},
		"a proxy's failure":        {e2e.Reply(503, "<html>"), codes.Unknown},
		"another server's success": {e2e.Reply(200, "<html>"), codes.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			server := e2e.NewUpstream(t)
			server.On("v1", e2e.Reply(200, `{"status":"succeeded"}`), c.reply)
			caller := e2e.Must(client.New(server.URL, "token"))(t)
			e2e.Call(t, caller, "succeeded", "refund", "{}")
			if call, err := caller.Call(t.Context(), "refund", "{}"); call != nil || status.Code(err) != c.want {
				t.Errorf("got %v and the error %v, want %v", call, err, c.want)
			}
			server.Effects("v1", 2)
		})
	}
}

func TestWhatWouldBeChangedIsNotSent(t *testing.T) {
	server := e2e.NewUpstream(t)
	caller := e2e.Must(client.New(server.URL, "token"))(t)
	for arguments, key := range map[string]string{"{}": "", "{\"note\":\"\xff\"}": "k"} {
		if _, err := caller.Call(t.Context(), "refund", arguments, client.Key(key)); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%q under the key %q gave the error %v", arguments, key, err)
		}
	}
	server.Effects("v1", 0)
}
