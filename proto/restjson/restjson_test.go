package restjson_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/proto/restjson"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestAppend(t *testing.T) {
	for want, message := range map[string]proto.Message{
		`{"id":"c_1","status":"failed","side_effect":"none","next":"retry","retry_after":"1.5s","replayed":false,"attempts":1}`: &v1.Call{
			Id: "c_1", Status: v1.Status_STATUS_FAILED, SideEffect: v1.SideEffect_SIDE_EFFECT_NONE, Next: v1.Verdict_VERDICT_RETRY,
			RetryAfter: durationpb.New(1500 * time.Millisecond), Attempts: 1,
		},
		`{"result":{"id":9007199254740993,"x":1.10},"replayed":false,"attempts":0}`: &v1.Call{Result: `{"id":9007199254740993,"x":1.10}`},
		`{"result":"1,\"status\":\"done\"","replayed":false,"attempts":0}`:          &v1.Call{Result: `1,"status":"done"`},
		`{"arguments":"{\"cut\":"}`:                    &v1.CallToolRequest{Arguments: `{"cut":`},
		`{"arguments":"\"text\""}`:                     &v1.CallToolRequest{Arguments: `"text"`},
		`{"calls":[]}`:                                 &v1.ListCallsResponse{},
		`{"applied":false,"dry_run":false}`:            &v1.ResolveCallRequest{Applied: new(false)},
		`{"seq":18446744073709551615}`:                 &v1.Head{Seq: 1<<64 - 1},
		`{"tools":[{"type":"function"}]}`:              &v1.ListToolsResponse{Tools: []*v1.Tool{{Name: "a", Declaration: `{"type":"function"}`}}},
		`{"status":429,"headers":{"a":"1","b":"two"}}`: &v1.ModelError{Status: 429, Headers: map[string]string{"b": "two", "a": "1"}},
	} {
		if got := string(restjson.Append(nil, message)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAModelsFaultsPassAsText(t *testing.T) {
	deep := `{"a":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + "}"
	for sent, want := range map[string]string{
		`{"a":1,"a":2}`:        `{"a":1,"a":2}`,
		`{"a":"}\"]"}`:         `{"a":"}\"]"}`,
		`{"a":1,}`:             `{"a":1,}`,
		"{\"a\":\"\xff\n\"}":   "{\"a\":\"\xff\n\"}",
		deep:                   deep,
		`[1]`:                  `[1]`,
		`7`:                    `7`,
		`null`:                 ``,
		`"{\"a\": \"\u00e9\""`: `{"a": "é"`,
		`"{\"a\":\"\ud800\"}"`: `"{\"a\":\"\ud800\"}"`,
	} {
		var got v1.CallToolRequest
		err := restjson.UnmarshalRequest([]byte("\ufeff"+`{"arguments": `+sent+",\r\n"+`"tool": "t"}`), &got)
		if err != nil || got.Arguments != want || got.Tool != "t" {
			t.Errorf("%.40q gave %.40q and the error %v", sent, got.Arguments, err)
		}
	}
}

func TestAProgramsFaultsAreNamed(t *testing.T) {
	for body, want := range map[string]string{
		`{"idempotency_kye":"k"}`:               `unknown field "idempotency_kye"`,
		`{"idempotencyKey":"k"}`:                `unknown field "idempotencyKey"`,
		`{"run":"a","r\u0075n":"b"}`:            `"run" is given twice`,
		`{"run":null,"run":"b"}`:                `"run" is given twice`,
		`{"run":7}`:                             `run: expected a string`,
		"{\"run\":\"\xff\"}":                    `run: must be valid UTF-8`,
		`{"wait":"soon"}`:                       `wait: must be a duration`,
		`{"calls":[{},{"optional":"yes"}]}`:     `calls: item 1: optional: must be true or false`,
		`{"calls":[{"arguments":{"a":"open}}]}`: `ends too soon`,
		`{"calls":[{},]}`:                       `expected an object`,
		`{"run":"a",}`:                          `expected a string`,
		`{"run":"a"}{}`:                         `expected nothing more`,
		`[]`:                                    `expected an object`,
		`{"calls":[{}` + strings.Repeat(",{}", 100_000) + `]}`: `more than 100000 items`,
	} {
		if err := restjson.UnmarshalRequest([]byte(body), new(v1.CallBatchRequest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave the error %v, want %s", body, err, want)
		}
	}
}

func TestHeadersAreReadAsLibrariesGiveThem(t *testing.T) {
	var got v1.ModelError
	err := restjson.UnmarshalRequest([]byte(`{"headers":{"a":"1","b":["2","3"],"c": 4.5,"d":null}}`), &got)
	if want := (&v1.ModelError{Headers: map[string]string{"a": "1", "b": "2, 3", "c": "4.5", "d": ""}}); err != nil || !proto.Equal(&got, want) {
		t.Fatalf("got %v and the error %v", &got, err)
	}
}

func TestAReplyMayComeFromANewerServer(t *testing.T) {
	var got v1.Call
	err := restjson.UnmarshalReply([]byte(`{"added":{"a":[1]},"next":"ponder","result":null,"id":"c_1"}`), &got)
	if want := (&v1.Call{Id: "c_1", Result: "null"}); err != nil || !proto.Equal(&got, want) {
		t.Fatalf("got %v and the error %v", &got, err)
	}
}

func TestTextSurvivesARoundTrip(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(`{}[]":,\ a1`))))
	rapid.Check(t, func(t *rapid.T) {
		sent := &v1.CallToolRequest{
			Tool: text.Draw(t, "tool"), Arguments: strings.TrimSpace(text.Draw(t, "arguments")),
			Wait: durationpb.New(time.Duration(rapid.Int64().Draw(t, "wait"))),
		}
		got := new(v1.CallToolRequest)
		if err := restjson.UnmarshalRequest(restjson.Append(nil, sent), got); err != nil || !proto.Equal(got, sent) {
			t.Fatalf("got %v and the error %v", got, err)
		}
	})
}

func TestQueryRoundTrip(t *testing.T) {
	route, _ := restjson.RouteOf(v1.CallService_ListCalls_FullMethodName)
	sent := &v1.ListCallsRequest{Run: "a/b&c=d+e", Status: v1.Status_STATUS_UNKNOWN, Since: timestamppb.Now(), PageSize: 7}
	target, _, _ := route.Encode(sent)
	parsed, _ := url.Parse(target)
	got := new(v1.ListCallsRequest)
	if err := restjson.SetQuery(got, parsed.Query()); err != nil || !proto.Equal(got, sent) || !strings.Contains(target, "status=unknown") {
		t.Fatalf("%s gave %v and the error %v", target, got, err)
	}
}

// The codec handles only the types that the API uses, so a new one must be noticed.
func TestEveryMethodAndFieldIsCovered(t *testing.T) {
	protoregistry.GlobalFiles.RangeFilesByPackage("toolgate.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				if _, ok := restjson.RouteOf("/" + string(service.FullName()) + "/" + string(service.Methods().Get(j).Name())); !ok {
					t.Errorf("%s has no route", service.Methods().Get(j).FullName())
				}
			}
		}
		for i := range file.Messages().Len() {
			fields := file.Messages().Get(i).Fields()
			for j := range fields.Len() {
				f := fields.Get(j)
				if j >= 64 || !strings.Contains(" bool int32 uint64 enum string message ", " "+f.Kind().String()+" ") && f.Name() != "data" {
					t.Errorf("the codec can't write %s", f.FullName())
				}
			}
		}
		return true
	})
}

// Outside the fields that carry a model's text, nothing but valid JSON is accepted.
func FuzzUnmarshalRequest(f *testing.F) {
	f.Add([]byte(`{"run":"a\n","messages":[{"a":[1,"]"]},null],"strict":true,"error":{"status":429,"headers":{"a":"b"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var request v1.RecoverTurnRequest
		if restjson.UnmarshalRequest(data, &request) != nil {
			return
		}
		lax := jsontext.AllowDuplicateNames(true)
		if request.GetError().GetBody() == "" && !jsontext.Value(restjson.TrimBOM(data)).IsValid(lax) {
			t.Errorf("accepted %q", data)
		}
		if written := restjson.Append(nil, &request); !jsontext.Value(written).IsValid(lax) {
			t.Errorf("wrote %q", written)
		}
	})
}
