package grpcapi

// StatusOf gives a gateway's error the status that the API answers it with.
func StatusOf(err error) error { return statusOf(err) }
