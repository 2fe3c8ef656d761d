package otlp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/flotillamq/flotilla/internal/config"
)

const (
	complaintPause = time.Minute
	// minSecretBytes spares the words of a header that are too short to be a secret, such as Bearer.
	minSecretBytes = 8
)

// complaints logs one of the SDK's errors in a minute, and counts the others.
type complaints struct {
	logger    zerolog.Logger
	redact    *strings.Replacer
	sometimes rate.Sometimes
	failures  atomic.Int64
}

func newComplaints(o *config.OTLP, logger zerolog.Logger) *complaints {
	// An error quotes the receiver, which may quote the credential that it refuses.
	var replacements []string
	for _, value := range o.Headers {
		for word := range strings.FieldsSeq(string(value)) {
			if len(word) >= minSecretBytes {
				replacements = append(replacements, word, value.String())
			}
		}
	}
	return &complaints{
		logger: logger.With().Stringer("endpoint", o.Endpoint).Str("protocol", o.Protocol).Logger(),
		redact: strings.NewReplacer(replacements...), sometimes: rate.Sometimes{Interval: complaintPause},
	}
}

// Handle implements otel.ErrorHandler.
func (c *complaints) Handle(err error) {
	if errors.Is(err, context.Canceled) { // the node is stopping
		return
	}
	c.failures.Add(1)
	c.sometimes.Do(func() {
		c.logger.Warn().Str("error", fmt.Sprintf("%.500s", c.redact.Replace(err.Error()))).Int64("failures", c.failures.Swap(0)).
			Msg("the OTLP export is losing data")
	})
}
