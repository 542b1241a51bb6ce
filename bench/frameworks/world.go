package frameworks

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// world is all that an agent talks to besides toolgate: a scripted model, and a shop that never deduplicates.
type world struct {
	*httptest.Server
	// kill gets a signal when a refund has been made whose agent is to be killed.
	kill chan struct{}

	mu   sync.Mutex
	made map[string]int // refunds, by order
}

func startWorld() *world {
	w := &world{kill: make(chan struct{}, 1), made: map[string]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", complete)
	mux.HandleFunc("POST /refunds", w.refund)
	w.Server = httptest.NewServer(mux)
	return w
}

func (w *world) refunds(order string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.made[order]
}

var runInText = regexp.MustCompile(`order-(\d+)`)

// readRequest returns a request's body, and the index of the scenario that it names.
func readRequest(r *http.Request) (body []byte, index int, err error) {
	body, err = io.ReadAll(r.Body)
	match := runInText.FindSubmatch(body)
	if err != nil || match == nil {
		return nil, 0, fmt.Errorf("no conversation is named in %q", body)
	}
	index, err = strconv.Atoi(string(match[1]))
	return body, index, err
}

func (w *world) refund(reply http.ResponseWriter, r *http.Request) {
	_, index, err := readRequest(r)
	if err != nil {
		http.Error(reply, err.Error(), http.StatusBadRequest)
		return
	}
	w.mu.Lock()
	w.made[runName(index)]++
	number := w.made[runName(index)]
	w.mu.Unlock()

	switch fault := Scenarios[index].fault; {
	case number == 1 && fault == dropReply:
		panic(http.ErrAbortHandler)
	case number == 1 && fault == killAgent:
		w.kill <- struct{}{}
		<-r.Context().Done()
	default:
		reply.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(reply, `{"refund_id": "r_%d"}`, number)
	}
}

// complete answers as a model that follows its scenario's turns, and gives each tool call a new id.
func complete(reply http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct {
			Role string `json:"role"`
		} `json:"messages"`
	}
	body, index, err := readRequest(r)
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err != nil {
		http.Error(reply, err.Error(), http.StatusBadRequest)
		return
	}
	turn := 0
	for _, message := range request.Messages {
		if message.Role == "assistant" {
			turn++
		}
	}
	message, reason := `{"role": "assistant", "content": "done"}`, "stop"
	if turns := Scenarios[index].turns; turn < len(turns) {
		message, reason = callRefunds(runName(index), turns[turn]), "tool_calls"
	}
	reply.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(reply, `{"id": "chatcmpl-%s", "object": "chat.completion", "created": 1, "model": "scripted",
		"choices": [{"index": 0, "message": %s, "finish_reason": %q}],
		"usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}`, rand.Text(), message, reason)
}

// callRefunds returns the model's message with a call for each amount.
func callRefunds(order string, amounts []int) string {
	var calls []string
	for _, amount := range amounts {
		arguments := fmt.Sprintf(`{"order_id": %q, "amount": %d}`, order, amount)
		calls = append(calls, fmt.Sprintf(
			`{"id": "call_%s", "type": "function", "function": {"name": "refund", "arguments": %q}}`, rand.Text(), arguments))
	}
	return `{"role": "assistant", "content": null, "tool_calls": [` + strings.Join(calls, ", ") + `]}`
}
