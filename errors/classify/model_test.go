package classify

import (
	"testing"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/internal/textutil"
)

var modelCases = []struct {
	status      int
	message     string
	code        errors.Code
	limit, used int
}{
	{400, "This model's maximum context length is 128000 tokens. However, your messages resulted in 140311 tokens.", errors.ContextOverflow, 128000, 140311},
	{400, "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (4000 in the messages, 1000 in the completion).", errors.ContextOverflow, 4096, 5000},
	{400, "Your input exceeds the context window of this model.", errors.ContextOverflow, 0, 0},
	{400, "prompt is too long: 214502 tokens > 200000 maximum", errors.ContextOverflow, 200000, 214502},
	{400, "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000", errors.ContextOverflow, 200000, 209573},
	{400, "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576).", errors.ContextOverflow, 1048576, 1200293},
	{400, "The prompt (length 9000) is longer than the maximum model length of 8192.", errors.ContextOverflow, 8192, 9000},
	{400, "This model's maximum prompt length is 131,072 but the request contains 537,812 tokens.", errors.ContextOverflow, 131072, 537812},
	{400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", errors.ContextOverflow, 32768, 40000},
	{422, "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 4000 `inputs` tokens and 500 `max_new_tokens`", errors.ContextOverflow, 4096, 4500},
	{500, "the request exceeds the available context size", errors.ContextOverflow, 0, 0},
	{413, "Request exceeds the maximum allowed number of bytes.", errors.ContextOverflow, 0, 0},
	{429, "Request too large on tokens per min (TPM): Limit 30000, Requested 41250.", errors.ContextOverflow, 30000, 41250},
	{400, "That is past the context length.", errors.ContextOverflow, 0, 0},
	{400, "That is past the context window.", errors.ContextOverflow, 0, 0},
	{400, "Too many tokens.", errors.ContextOverflow, 0, 0},
	{0, "Input is too long for requested model.", errors.ContextOverflow, 0, 0},

	{429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29100, Requested 2650.", errors.RateLimited, 0, 0},
	{429, "This request would exceed the rate limit of 40,000 input tokens per minute. Reduce the prompt length.", errors.RateLimited, 0, 0},
	{429, "Too many tokens, please wait before trying again.", errors.RateLimited, 0, 0},
	{400, "max_tokens is too large: 90000. This model supports at most 16384 completion tokens.", errors.TooLarge, 0, 0},
	{400, "The image is too large.", errors.TooLarge, 0, 0},
	{400, "Your credit balance is too low.", errors.QuotaExhausted, 0, 0},
	{401, "invalid x-api-key", errors.BadCredentials, 0, 0},
	{529, "Overloaded", errors.Unavailable, 0, 0},
	{200, "Overloaded", errors.Unavailable, 0, 0},
}

func TestClassifyModel(t *testing.T) {
	for _, c := range modelCases {
		got := ModelResponse(answer(c.status, `{"error":{"message":`+textutil.JSONString(c.message)+`}}`), now)
		if got.Code != c.code || got.Limit != c.limit || got.Used != c.used {
			t.Errorf("%s\ngot %s, %d, %d; want %s, %d, %d", c.message, got.Code, got.Limit, got.Used, c.code, c.limit, c.used)
		}
	}
}
