// Command go is an agent on OpenAI's Chat Completions API: MODEL=... go run . "the task"
package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/toolgate/toolgate/client"
	pb "github.com/toolgate/toolgate/proto/toolgate/v1"
)

var run = cmp.Or(os.Getenv("RUN"), rand.Text())

func main() {
	gate, err := client.New(cmp.Or(os.Getenv("TOOLGATE_URL"), "http://127.0.0.1:7420"), os.Getenv("TOOLGATE_TOKEN"))
	if err == nil {
		err = loop(context.Background(), gate, strings.Join(os.Args[1:], " "))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func loop(ctx context.Context, gate *client.Client, task string) error {
	listed, err := gate.ListTools(ctx, &pb.ListToolsRequest{Format: "openai"})
	if err != nil {
		return err
	}
	var tools []string
	for _, tool := range listed.Tools {
		tools = append(tools, tool.Declaration)
	}
	first, _ := json.Marshal(map[string]string{"role": "user", "content": task})
	for messages := []string{string(first)}; ; {
		reply, failure := ask(messages, tools)
		if failure == nil {
			messages = append(messages, string(reply.Message))
		}
		if reply.FinishReason == "tool_calls" {
			results, err := execute(ctx, gate, string(reply.Message))
			if err != nil {
				return err
			}
			messages = append(messages, results...)
			continue
		}
		plan, err := gate.RecoverTurn(ctx, &pb.RecoverTurnRequest{
			Run: run, Format: "openai", Messages: messages, StopReason: reply.FinishReason, Error: failure,
		})
		if err != nil || plan.Action == pb.Action_ACTION_PROCEED {
			return err
		}
		if plan.Action == pb.Action_ACTION_STOP {
			return errors.New(cmp.Or(plan.Handover, plan.Reason))
		}
		time.Sleep(plan.RetryAfter.AsDuration())
		messages = plan.Messages
	}
}

// execute runs the message's tool calls, and returns their results. Under one key, asking again repeats nothing.
func execute(ctx context.Context, gate *client.Client, message string) ([]string, error) {
	turn := &pb.ExecuteTurnRequest{Run: run, Format: "openai", Message: message, IdempotencyKey: rand.Text()}
	for {
		answer, err := gate.ExecuteTurn(ctx, turn)
		if answer.GetNext() == client.Stop {
			return nil, errors.New(cmp.Or(answer.Handover, answer.Summary))
		}
		if answer.GetNext() != client.Waiting {
			return answer.GetMessages(), err
		}
		for _, call := range answer.Calls {
			if call.Next != client.Waiting {
				continue
			}
			if _, err := gate.Await(ctx, call.Id); err != nil { // for an operator's approval
				return nil, err
			}
		}
	}
}

type choice struct {
	Message      json.RawMessage `json:"message"`
	FinishReason string          `json:"finish_reason"`
}

// ask calls the model once, and prints what it says.
func ask(messages, tools []string) (choice, *pb.ModelError) {
	body := fmt.Appendf(nil, `{"model":%q,"messages":[%s],"tools":[%s]}`, os.Getenv("MODEL"), strings.Join(messages, ","), strings.Join(tools, ","))
	url := cmp.Or(os.Getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1") + "/chat/completions"
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + os.Getenv("OPENAI_API_KEY")}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return choice{}, &pb.ModelError{Body: err.Error()}
	}
	var reply struct{ Choices []choice }
	if json.Unmarshal(body, &reply) != nil || len(reply.Choices) == 0 {
		headers := map[string]string{}
		for name := range response.Header {
			headers[name] = response.Header.Get(name)
		}
		return choice{}, &pb.ModelError{Status: int32(response.StatusCode), Headers: headers, Body: string(body)}
	}
	var said struct{ Content string }
	if json.Unmarshal(reply.Choices[0].Message, &said) == nil && said.Content != "" {
		fmt.Println(said.Content)
	}
	return reply.Choices[0], nil
}
