package classify

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// These tell what a single name or code means. They run on every success, so they allocate nothing.

// isJobName reports whether a name is that of work which runs apart from the call that asks about it.
func isJobName(name string) bool {
	return isAny(strings.TrimRight(name, "_-"), "job", "task", "run", "build", "execution", "operation", "statement",
		"batch",
		"object", "custom", "event", "check", "query", "import", "export", "deployment", "message")
}

func isIDName(name string) bool {
	return strings.HasSuffix(name, "_id") || strings.HasSuffix(name, "Id") || strings.HasSuffix(name, "ID") ||
		strings.HasSuffix(name, "Arn")
}

// isResponseName recognises the wrapper that an RPC-style API names after its method, such as "createUserResponse".
func isResponseName(name string) bool { return endsWith(name, "response") }

// isErrorStatusLine recognises a text such as "401 Unauthorized".
func isErrorStatusLine(text string) bool {
	code, reason, _ := strings.Cut(text, " ")
	n, _ := integer(code)
	return isHTTPError(n) && reason != "" && textutil.IsUpper(reason[0])
}

func isHTTPError(n int) bool { return 400 <= n && n < 600 }

// isResultName recognises the member in which an envelope usually has its answer, or its report on the request.
func isResultName(name string) bool {
	return isAny(name, "data", "d", "return", "info", "information") || endsWith(name, "result")
}

// isErrorElement recognises the name of an XML document that is an error, such as "ServiceExceptionReport".
func isErrorElement(name string) bool {
	return endsWith(name, "error", "errors", "errorResponse", "exception", "exceptionReport") ||
		isAny(name, "fault", "failure")
}

// endsWith reports whether a name has one of the endings, in any letter case.
func endsWith(name string, endings ...string) bool {
	for _, ending := range endings {
		if len(name) >= len(ending) && strings.EqualFold(name[len(name)-len(ending):], ending) {
			return true
		}
	}
	return false
}

func isErrorWord(word string) bool {
	return isAny(word, "error", "err", "fail", "failure", "ko", "nok", "notok", "not_ok", "unsuccessful")
}

// opensWithError recognises a short text such as "INVALID ACCOUNT" or "Error: no such user".
func opensWithError(text string) bool {
	first, _, found := strings.Cut(text, " ")
	return found && len(text) <= 80 && (isAny(first, "error:") || first == "ERROR" || first == "INVALID")
}

// isConstantName recognises a word such as INVALID_KEY.
func isConstantName(word string) bool {
	return word != "" && textutil.IsUpper(word[0]) && strings.Contains(word, "_") && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
}

// isErrorName recognises names such as REQUEST_DENIED and rateLimited.
func isErrorName(word string) bool {
	for i := range len(word) {
		for _, part := range errorNameParts[word[i]|' '] {
			if isAny(word[i:min(len(word), i+len(part))], part) {
				return len(word) > len(part) // alone, "invalid" is what a validator answers
			}
		}
	}
	return false
}

// errorNameParts are listed under their first letters.
var errorNameParts = [256][]string{
	'b': {"bad_"}, 'd': {"denied"}, 'e': {"error", "exceed"}, 'f': {"forbid"}, 'i': {"invalid"},
	'l': {"limit"}, 'm': {"missing"}, 'n': {"not_found"}, 'u': {"unauth"},
}

func isSuccessCode(word string) bool {
	n, isNumber := integer(word)
	return isNumber && (n == 0 || http.StatusOK <= n && n <= http.StatusIMUsed) ||
		isAny(word, "ok", "success", "successful", "none", "no error", "no_error", "noerror")
}

func isRPCCode(n int) bool { return -32768 <= n && n <= -32000 }

// number is the integer that a value holds, or zero.
func number(v value) int {
	n, _ := integer(v.unquoted())
	return n
}

// integer is Atoi without the allocation of its error.
func integer(word string) (n int, ok bool) {
	if unsigned := strings.TrimPrefix(word, "-"); unsigned == "" || len(unsigned) > 15 ||
		strings.Trim(unsigned, textutil.Digits) != "" {
		return 0, false
	}
	n, err := strconv.Atoi(word)
	return n, err == nil
}

// isErrorNumber recognises a code such as E1042.
func isErrorNumber(code string) bool {
	n, _ := integer(strings.TrimPrefix(code[min(len(code), 1):], "-"))
	return n > 0 && code[0] == 'E' && len(code) > len("E10")
}
