package grpctool

import (
	"context"
	"fmt"

	"google.golang.org/grpc/connectivity"
)

// Connect returns once there is a connection, or a try at one has failed. It sends no call.
func (s *Server) Connect(ctx context.Context) error {
	s.conn.Connect()
	for state := s.conn.GetState(); state != connectivity.Ready; state = s.conn.GetState() {
		if state == connectivity.TransientFailure || !s.conn.WaitForStateChange(ctx, state) {
			return fmt.Errorf("no connection to %s could be made", s.conn.Target())
		}
	}
	return nil
}
