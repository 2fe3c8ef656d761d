package jetstream

import (
	"cmp"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// ParseStreamConfig translates a stream's configuration from JetStream's JSON, and
// checks it on its own.
func ParseStreamConfig(text []byte) (proto.StreamConfig, error) {
	var in streamConfig
	if err := decode(text, &in); err != nil {
		return proto.StreamConfig{}, err
	}
	return in.parse(in.Name, ClusterName)
}

// parse fills in the defaults of the named stream's configuration, and checks it.
func (c *streamConfig) parse(name, ownCluster string) (proto.StreamConfig, error) {
	if c.Name = cmp.Or(c.Name, name); c.Name != name {
		return proto.StreamConfig{}, errStreamMismatch
	}
	if err := cmp.Or(c.refuseUnbuilt(), c.checkValues(), c.checkPedantic(), c.checkPlacement()); err != nil {
		return proto.StreamConfig{}, err
	}
	c.fillDefaults()
	config, err := c.toEngine(ownCluster)
	checked := config
	if c.resemblesQueue() {
		// A queue's window may pass its max age. The meta group knows whether this is one.
		checked.DuplicateWindow = min(config.DuplicateWindow, 0)
	}
	return config, cmp.Or(err, checked.Validate(), jsrules.CheckSubjects(c.Subjects, c.NoAck))
}

// resemblesQueue goes by the subjects, since JetStream's JSON has no word for a queue.
func (c *streamConfig) resemblesQueue() bool {
	return slices.Contains(c.Subjects, proto.QueueSubject(c.Name))
}

func (c *streamConfig) refuseUnbuilt() error {
	err := cmp.Or(refuseUnbuilt(c.unbuiltStreamFields), refuseUnknownKeys(c.Metadata, spreadByKey))
	if c.Mirror != nil {
		err = cmp.Or(err, refuseUnbuilt(c.Mirror.unbuiltSourceFields))
	}
	for _, s := range c.Sources {
		err = cmp.Or(err, refuseUnbuilt(s.unbuiltSourceFields))
	}
	return err
}

// checkValues has the rules that are JetStream's rather than the engine's.
func (c *streamConfig) checkValues() error {
	tooShort := func(d time.Duration) bool { return d > 0 && d < jsrules.ShortestWindow }
	switch {
	case hasSeparator(c.Name):
		return errStreamSeparator
	case len(c.Description) > jsrules.MaxDescriptionBytes:
		return errStreamConfig.saying("stream description is too long, maximum allowed is %d", jsrules.MaxDescriptionBytes)
	case metadataTooLarge(c.Metadata):
		return errStreamConfig.saying("stream metadata exceeds maximum size of %d bytes", maxMetadataBytes)
	case c.Replicas < 0:
		return errNegativeReplicas
	case tooShort(c.MaxAge):
		return errStreamConfig.saying("max age needs to be >= %v", jsrules.ShortestWindow)
	case tooShort(c.DuplicateWindow):
		return errStreamConfig.saying("duplicates window needs to be >= %v", jsrules.ShortestWindow)
	}
	return nil
}

// checkPedantic refuses, if the request asks for that, the values that would be adjusted.
func (c *streamConfig) checkPedantic() error {
	if !c.Pedantic {
		return nil
	}
	switch {
	case c.MaxMsgs < -1:
		return pedantic("max_msgs must be set to -1")
	case c.MaxMsgsPerSubject < -1:
		return pedantic("max_msgs_per_subject must be set to -1")
	case c.MaxBytes < -1:
		return pedantic("max_bytes must be set to -1")
	case c.MaxMsgSize < -1:
		return pedantic("max_msg_size must be set to -1")
	case c.MaxConsumers < -1:
		return pedantic("max_consumers must be set to -1")
	case c.DuplicateWindow == 0 && !c.copies() && c.MaxAge > 0 && c.MaxAge < jsrules.DefaultDuplicateWindow(0):
		return pedantic("duplicate window cannot be bigger than max age")
	case c.Republish != republish{} && c.Republish.Source == "":
		return pedantic("republish source can not be empty")
	case c.republishesTransformed():
		return pedantic("implicit republish based on subject transform")
	}
	return nil
}

func (c *streamConfig) fillDefaults() {
	if c.Mirror != nil {
		c.DuplicateWindow = 0 // a mirror keeps no ids, though clients ask for a window
	}
	if !c.copies() && !c.resemblesQueue() { // a window would make a queue exactly-once
		c.DuplicateWindow = cmp.Or(c.DuplicateWindow, jsrules.DefaultDuplicateWindow(c.MaxAge))
		if len(c.Subjects) == 0 {
			c.Subjects = []string{c.Name}
		}
	}
	if c.Republish != (republish{}) {
		c.Republish.Source = cmp.Or(c.Republish.Source, ">")
	}
	if c.republishesTransformed() {
		c.Republish.Source, c.Republish.Dest = c.Transform.Dest, c.Transform.Dest
	}
	if c.Pedantic {
		return // it is refused for what it lacks
	}
	c.AllowTTL = c.AllowTTL || c.MarkerTTL > 0
	if !c.AllowRollup && !c.Sealed && (c.MarkerTTL > 0 || c.AllowSchedules) {
		c.AllowRollup, c.DenyPurge = true, false
	}
}

func (c *streamConfig) copies() bool { return c.Mirror != nil || len(c.Sources) > 0 }

// republishesTransformed reports whether a republish from ">" to ">", which looks like
// a cycle, can only see the subjects that the stream's transform makes.
func (c *streamConfig) republishesTransformed() bool {
	return c.Republish.Source == ">" && c.Republish.Dest == ">" && c.Transform != nil && slices.Equal(c.Subjects, []string{c.Transform.Source})
}
