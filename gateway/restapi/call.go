package restapi

import (
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// callTool stands in for the generated handler of the busiest route. That one builds gRPC metadata, which nothing reads.
func (h *handler) callTool(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	var request toolgatev1.CallToolRequest
	if err := (marshaler{}).NewDecoder(r.Body).Decode(&request); err != nil {
		WriteError(w, status.Error(codes.InvalidArgument, err.Error()))
		return
	}
	response, err := h.service.CallTool(r.Context(), &request)
	if err != nil {
		WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", jsonType)
	markCall(w, response.Call)
	_ = marshaler{}.NewEncoder(w).Encode(response.Call) // a caller who has left can't be told
}
