package txn

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/tools"
)

// ErrSealedGone means that the store no longer has a masked call's real arguments.
var ErrSealedGone = errors.New("its sensitive arguments are no longer in the store")

// Seal keeps the real arguments of a new call that is masked, until it is settled.
// The paths go with them, so that their echoes are masked even if the tool changes meanwhile.
func (tx *Tx) Seal(call *idempotency.Call, arguments string, paths []string) {
	header, _ := json.Marshal(paths) // they were read as UTF-8
	plain := slices.Concat(header, []byte{'\n'}, []byte(arguments))
	sealed := tx.runner.sealer().Seal(nil, nil, plain, []byte(call.ID))
	tx.Change.Sealed = &idempotency.Sealed{Call: call.ID, Arguments: sealed}
}

// Unsealed is a call with its arguments as they were sent.
type Unsealed struct {
	Call      *idempotency.Call
	Arguments string
	// Secrets are the gateway's, with the call's sensitive values on top.
	Secrets *redact.Secrets
}

// Unseal reads the real arguments of a call that may be brief or masked.
// With an error there are none, and Secrets are the gateway's alone.
func (r *Runner) Unseal(ctx context.Context, call *idempotency.Call) (Unsealed, error) {
	unread := Unsealed{Call: call, Secrets: r.Secrets}
	call, err := r.Whole(ctx, call)
	switch {
	case err != nil:
		return unread, err
	case !call.Masked:
		return Unsealed{call, call.Arguments.Text, r.Secrets}, nil
	}
	sealed, err := r.Store.Sealed(ctx, call.ID)
	if err != nil {
		return unread, idempotency.Unavailable(err)
	}
	plain, err := r.sealer().Open(nil, nil, sealed, []byte(call.ID))
	header, arguments, _ := strings.Cut(string(plain), "\n")
	var paths []string
	if err != nil || json.Unmarshal([]byte(header), &paths) != nil { // there is none, or a power cut has left a part
		return unread, ErrSealedGone
	}
	tree, _ := jsontree.Parse(arguments) // they were valid when they were sealed
	_, values := tools.Mask(tree, paths)
	return Unsealed{call, arguments, r.Secrets.With(values...)}, nil
}

// SecretsOf returns what to take out of a person's words about a call. A settled call has left nothing to look for.
func (r *Runner) SecretsOf(ctx context.Context, call *idempotency.Call) (*redact.Secrets, error) {
	if !call.Masked {
		return r.Secrets, nil
	}
	unsealed, err := r.Unseal(ctx, call)
	if errors.Is(err, ErrSealedGone) {
		err = nil
	}
	return unsealed.Secrets, err
}

func (r *Runner) sealer() cipher.AEAD {
	key := sha256.Sum256([]byte("sealed arguments\n" + r.Keys().Own()))
	block, _ := aes.NewCipher(key[:])                // the key has a valid size
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // and the block is AES
	return sealer
}
