package registries

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// NewGet prepares a read of an escaped path under the server's URL, with its login if it has one.
func (s Server) NewGet(ctx context.Context, path string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL()+path, nil)
	if err == nil && s.Username != "" {
		request.SetBasicAuth(s.Username, s.Password.Reveal())
	}
	return request, err
}

// StatusCode is the code of the StatusError in err, or 0.
func StatusCode(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code
	}
	return 0
}

// WhileThrottled sends a request again, with back-off, for as long as patience
// allows. If a rate limit ended the connection, a large load would start over for ever.
func WhileThrottled(ctx context.Context, patience time.Duration, throttled func(error) bool, send func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := send()
		if err != nil && !throttled(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(patience))
	return err
}
