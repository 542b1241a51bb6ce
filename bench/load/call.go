package load

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/bench/upstream"
)

// UsualSize is the size of a call's arguments, in bytes.
const UsualSize = 200

// Call is one request.
type Call struct {
	Order                           upstream.Order
	Tool, Key, User, Run, Arguments string
}

// Refund returns the call for an order, which is always the same.
// Its key is random, and so is the text that fills its arguments to size.
func Refund(order upstream.Order, size int) Call {
	random := rand.NewPCG(uint64(order), 0x9e3779b97f4a7c15)
	noise := make([]byte, 0, size+24)
	for len(noise) < size+16 {
		noise = binary.LittleEndian.AppendUint64(noise, random.Uint64())
	}
	arguments := fmt.Appendf(make([]byte, 0, 2*size),
		`{"order_id":"%s","amount":%d,"note":"`, order, 1+random.Uint64()%100_000)
	arguments = base64.RawStdEncoding.AppendEncode(arguments, noise[16:16+size*3/4])
	return Call{
		Order: order, Tool: "refund", Key: hex.EncodeToString(noise[:16]),
		Arguments: string(append(arguments[:size-2], `"}`...)),
	}
}

// Answer is what a caller was told.
type Answer struct {
	// Status is toolgate's word for it, or else the HTTP status of a reply that is not a call's.
	Status     string         `json:"status"`
	SideEffect string         `json:"side_effect"`
	Next       string         `json:"next"`
	Code       string         `json:"code"`
	Message    string         `json:"message"`
	Result     jsontext.Value `json:"result"`
	Replayed   bool           `json:"replayed"`
}

// Succeeded is the status of a call that did.
const Succeeded = "succeeded"

// Confirms requires the answer to be the success of that very call.
func (a Answer) Confirms(call Call) error {
	if a.Status != Succeeded || !strings.Contains(string(a.Result), call.Order.String()) {
		return fmt.Errorf("%s was answered %s %s %.300s%.300s", call.Order, a.Status, a.Code, a.Message, a.Result)
	}
	return nil
}
