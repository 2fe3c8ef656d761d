package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func streamFlags(cmd *cobra.Command, config *admin.StreamConfig) {
	flags := cmd.Flags()
	flags.StringSliceVar(&config.Subjects, "subjects", nil, "the subject `patterns` to store, with commas between")
	flags.StringVar(&config.Description, "description", "", "`text` for people")
	choiceFlag(cmd, &config.Retention, "retention", "when a message goes", admin.RetainLimits, admin.RetainInterest, admin.RetainWorkQueue)
	flags.Uint64Var(&config.MaxMessages, "max-messages", 0, "keep at most `n` messages")
	flags.Var((*size)(&config.MaxBytes), "max-bytes", "keep at most this much, such as 10GB")
	flags.Var((*span)(&config.MaxAge), "max-age", "keep a message at most this long, such as 12h or 7d")
	flags.Uint64Var(&config.MaxPerSubject, "max-per-subject", 0, "keep at most `n` messages under each subject")
	flags.Var((*size)(&config.MaxMessageSize), "max-message-size", "refuse a larger message")
	flags.IntVar(&config.MaxConsumers, "max-consumers", 0, "allow at most `n` consumers")
	choiceFlag(cmd, &config.Discard, "discard", "which message a full stream drops", admin.DiscardOld, admin.DiscardNew)
	flags.Var((*span)(&config.DuplicateWindow), "duplicate-window", "how long a message's ID is remembered")
	flags.Uint64Var(&config.FirstSeq, "first-seq", 0, "give a new stream's first message this `sequence`")
	flags.Var((*span)(&config.MarkerTTL), "marker-ttl", "mark a subject's expiry for this long; needs --allow-ttl and --allow-rollup")
	flags.Var((*span)(&config.ConsumerIdleLimit), "consumer-idle-limit", "the default, and the most, for a consumer's --idle-limit")
	flags.IntVar(&config.ConsumerMaxAckPending, "consumer-max-ack-pending", 0, "the default, and the most, for a consumer's --max-ack-pending `n`")
	flags.BoolVar(&config.Compress, "compress", false, "store new messages compressed")
	flags.BoolVar(&config.DenyDelete, "deny-delete", false, "refuse to delete single messages, for good")
	flags.BoolVar(&config.DenyPurge, "deny-purge", false, "refuse purges, for good")
	flags.BoolVar(&config.AllowDirect, "allow-direct", false, "answer NATS clients' direct gets")
	flags.BoolVar(&config.AllowRollup, "allow-rollup", false, "let a message replace earlier ones")
	flags.BoolVar(&config.AllowTTL, "allow-ttl", false, "let a message set its own time to live")
	flags.BoolVar(&config.AllowAtomic, "allow-atomic", false, "take atomic batches")
	flags.BoolVar(&config.AllowSchedules, "allow-schedules", false, "take message schedules; needs --allow-rollup")
	flags.BoolVar(&config.Counters, "counters", false, "keep a counter under each subject")
	routingFlags(flags, config)
	placementFlags(flags, config)
}

// sealFlag is apart, because a new stream cannot be sealed.
func sealFlag(cmd *cobra.Command, config *admin.StreamConfig) {
	cmd.Flags().BoolVar(&config.Sealed, "seal", false, "refuse every change to the messages, for good")
}

func renderStreamConfig(page *display.Page, c admin.StreamConfig) {
	page.Field("Description", c.Description)
	page.Field("Subjects", strings.Join(c.Subjects, ", "))
	page.Field("Retention", string(c.Retention))
	page.Field("Max messages", unlessZero(c.MaxMessages, display.Count))
	page.Field("Max bytes", unlessZero(c.MaxBytes, display.Bytes))
	page.Field("Max age", unlessZero(c.MaxAge, admin.Duration.String))
	page.Field("Max per subject", unlessZero(c.MaxPerSubject, display.Count))
	page.Field("Max message size", unlessZero(c.MaxMessageSize, display.Bytes))
	page.Field("Max consumers", unlessZero(c.MaxConsumers, display.Count))
	page.Field("Discard", c.Discard)
	page.Field("Duplicate window", unlessZero(c.DuplicateWindow, admin.Duration.String))
	page.Field("First sequence", unlessZero(c.FirstSeq, display.Count))
	page.Field("Marker TTL", unlessZero(c.MarkerTTL, admin.Duration.String))
	page.Field("Consumer idle limit", unlessZero(c.ConsumerIdleLimit, admin.Duration.String))
	page.Field("Consumer max unacked", unlessZero(c.ConsumerMaxAckPending, display.Count))
	page.Field("Transform", (*transformFlag)(&c.Transform).String())
	page.Field("Republish", (*republishFlag)(&c.Republish).String())
	page.Field("Mirror", (*sourceFlag)(&c.Mirror).String())
	page.Field("Sources", (*sourcesFlag)(&c.Sources).String())
	page.Field("Options", switchedOn(map[string]bool{
		"sealed": c.Sealed, "compress": c.Compress, "deny-delete": c.DenyDelete, "deny-purge": c.DenyPurge, "allow-direct": c.AllowDirect,
		"allow-rollup": c.AllowRollup, "allow-ttl": c.AllowTTL, "allow-atomic": c.AllowAtomic, "allow-schedules": c.AllowSchedules, "counters": c.Counters,
	}))
	page.Field("Replicas", display.Count(c.Replicas))
	page.Field("Tags", strings.Join(c.Tags, ", "))
	page.Field("Excluded tags", strings.Join(c.ExcludedTags, ", "))
	page.Field("Spread by", c.SpreadBy)
	page.Field("Cluster", c.Cluster)
}

// switchedOn lists, in order, the names of the options that are set.
func switchedOn(options map[string]bool) string {
	maps.DeleteFunc(options, func(_ string, on bool) bool { return !on })
	return strings.Join(slices.Sorted(maps.Keys(options)), ", ")
}

func unlessZero[T comparable](value T, format func(T) string) string {
	if value == *new(T) {
		return ""
	}
	return format(value)
}

func (a *app) streamAdd() *cobra.Command {
	var config admin.StreamConfig
	cmd := a.command(&cobra.Command{
		Use:     "add NAME",
		Aliases: []string{"create"},
		Short:   "Create a stream",
		Long: `Create a stream. By default it stores the subject that is its name, has no limits,
and has three replicas, or fewer if fewer nodes can take one.`,
		Example: `  flotilla stream add ORDERS --subjects 'orders.>'
  flotilla stream add JOBS --subjects 'jobs.*' --retention workqueue --max-age 7d --spread-by az
  flotilla stream add EUROPE --mirror 'ORDERS filter=orders.eu.>'`,
	}, func(c *call) error {
		config.Name = c.args[0]
		s, err := c.api.CreateStream(c.ctx, config)
		if err != nil {
			return err
		}
		stored := slices.Concat(s.Config.Subjects, collect(s.Sources, func(o admin.SourceState) string { return "the messages of " + o.Stream }))
		return c.say("Stream %s stores %s on %s.", s.Name, strings.Join(stored, ", "), strings.Join(members(s), ", "))
	})
	streamFlags(cmd, &config)
	return cmd
}

func (a *app) streamEdit() *cobra.Command {
	var config admin.StreamConfig
	var noWait bool
	cmd := a.command(&cobra.Command{
		Use:     "edit STREAM",
		Aliases: []string{"update"},
		Short:   "Change some of a stream's settings",
		Long: `Change the settings that are given, and no others. A limit of 0 is no limit, an
empty value clears a setting, and --compress=false turns an option off. A change that
can drop messages or replicas, or that seals the stream or ends a mirror, asks first.`,
		Example: `  flotilla stream edit ORDERS --max-age 30d
  flotilla stream edit ORDERS --subjects 'orders.>,refunds.>' --tag disk:ssd`,
	}, func(c *call) error {
		patch := patchOf(c.cmd.Flags(), config)
		if patch == (admin.StreamPatch{}) {
			return UsageError(c.cmd, errors.New("no setting to change"))
		}
		if patch.Replicas != nil && *patch.Replicas < 1 {
			return errors.New("--replicas must be at least 1")
		}
		return editStream(c, "Updating", patch, noWait)
	})
	streamFlags(cmd, &config)
	sealFlag(cmd, &config)
	noWaitFlag(cmd, &noWait)
	return cmd
}

func patchOf(flags *pflag.FlagSet, c admin.StreamConfig) admin.StreamPatch {
	return admin.StreamPatch{
		Subjects:        given(flags, "subjects", c.Subjects),
		Description:     given(flags, "description", c.Description),
		Retention:       given(flags, "retention", c.Retention),
		MaxMessages:     given(flags, "max-messages", c.MaxMessages),
		MaxBytes:        given(flags, "max-bytes", c.MaxBytes),
		MaxAge:          given(flags, "max-age", c.MaxAge),
		MaxPerSubject:   given(flags, "max-per-subject", c.MaxPerSubject),
		MaxMessageSize:  given(flags, "max-message-size", c.MaxMessageSize),
		MaxConsumers:    given(flags, "max-consumers", c.MaxConsumers),
		Discard:         given(flags, "discard", c.Discard),
		DuplicateWindow: given(flags, "duplicate-window", c.DuplicateWindow),
		Replicas:        given(flags, "replicas", c.Replicas),
		Tags:            given(flags, "tag", c.Tags),
		ExcludedTags:    given(flags, "exclude-tag", c.ExcludedTags),
		SpreadBy:        given(flags, "spread-by", c.SpreadBy),
		Cluster:         given(flags, "cluster", c.Cluster),

		Compress:              given(flags, "compress", c.Compress),
		DenyDelete:            given(flags, "deny-delete", c.DenyDelete),
		DenyPurge:             given(flags, "deny-purge", c.DenyPurge),
		AllowDirect:           given(flags, "allow-direct", c.AllowDirect),
		AllowRollup:           given(flags, "allow-rollup", c.AllowRollup),
		AllowTTL:              given(flags, "allow-ttl", c.AllowTTL),
		AllowAtomic:           given(flags, "allow-atomic", c.AllowAtomic),
		AllowSchedules:        given(flags, "allow-schedules", c.AllowSchedules),
		Counters:              given(flags, "counters", c.Counters),
		Sealed:                given(flags, "seal", c.Sealed),
		FirstSeq:              given(flags, "first-seq", c.FirstSeq),
		MarkerTTL:             given(flags, "marker-ttl", c.MarkerTTL),
		ConsumerIdleLimit:     given(flags, "consumer-idle-limit", c.ConsumerIdleLimit),
		ConsumerMaxAckPending: given(flags, "consumer-max-ack-pending", c.ConsumerMaxAckPending),
		Transform:             given(flags, "transform", c.Transform),
		Republish:             given(flags, "republish", c.Republish),
		Mirror:                given(flags, "mirror", c.Mirror),
		Sources:               given(flags, "source", c.Sources),
	}
}

func given[T any](flags *pflag.FlagSet, name string, value T) *T {
	if !flags.Changed(name) {
		return nil
	}
	return &value
}

// losses lists what a patch could destroy.
func losses(old admin.StreamConfig, patch admin.StreamPatch) []string {
	var list []string
	if tightens(old.MaxMessages, patch.MaxMessages) || tightens(old.MaxBytes, patch.MaxBytes) ||
		tightens(old.MaxAge, patch.MaxAge) || tightens(old.MaxPerSubject, patch.MaxPerSubject) {
		list = append(list, "delete any messages beyond the new limits")
	}
	if patch.Retention != nil && *patch.Retention != old.Retention && *patch.Retention != admin.RetainLimits {
		list = append(list, "delete the messages that no consumer needs")
	}
	if tightens(old.Replicas, patch.Replicas) {
		list = append(list, fmt.Sprintf("go from %d replicas down to %d", old.Replicas, *patch.Replicas))
	}
	if patch.Sealed != nil && *patch.Sealed && !old.Sealed {
		list = append(list, "refuse every change to its messages, for good")
	}
	if patch.Mirror != nil && patch.Mirror.Stream == "" && old.Mirror.Stream != "" {
		list = append(list, "stop mirroring "+old.Mirror.Stream+", for good")
	}
	return list
}

// tightens compares limits, of which zero is none.
func tightens[T ~int | ~int64 | ~uint64](old T, next *T) bool {
	return next != nil && *next != 0 && (old == 0 || *next < old)
}
