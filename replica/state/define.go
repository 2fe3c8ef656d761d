package state

import (
	"cmp"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// Changes returns the Definition that brings the stream up to the assignment,
// or nil if the assignment is no newer.
func (m *Machine) Changes(a *proto.Assignment) *proto.Definition {
	if a == nil || a.Revision <= m.revision {
		return nil
	}
	d := &proto.Definition{Revision: a.Revision, Config: a.Config}
	if a.Version > 1 {
		d.Version = a.Version
	}
	kept := 0
	for name, want := range a.Consumers {
		c := m.consumers[name]
		if c == nil || c.Revision != want.Revision {
			d.Put = append(d.Put, want)
		}
		if c != nil && c.ID == want.ID {
			kept++
		}
	}
	if kept < len(m.consumers) {
		for name, c := range m.consumers {
			if want := a.Consumers[name]; c.Config.Durable && (want == nil || want.ID != c.ID) {
				d.Drop = append(d.Drop, name)
			}
		}
	}
	slices.Sort(d.Drop)
	slices.SortFunc(d.Put, func(x, y *proto.ConsumerAssignment) int { return cmp.Compare(x.Config.Name, y.Config.Name) })
	return d
}

func (m *Machine) define(d *proto.Definition) {
	if d.Revision <= m.revision {
		return
	}
	old := m.config
	m.version = max(m.version, d.Version)
	m.revision, m.config, m.restoring = d.Revision, d.Config, d.Config.Restoring()
	m.store.SetCompression(m.config.Compress)
	m.followSources()
	m.layOutPartitions()
	if old.Name == "" && m.config.FirstSeq > 1 && !m.restoring {
		m.store.SkipTo(m.config.FirstSeq-1, 0)
	}
	if !old.Equal(&m.config) {
		m.announce(proto.Event{Kind: proto.StreamChanged, Config: new(m.config)})
	}
	// One definition may cover several changes. Sweeping last keeps the messages
	// that any of its consumers wants.
	var abandoned []subject.Filter
	for _, name := range d.Drop {
		if c := m.consumers[name]; c != nil {
			abandoned = append(abandoned, m.dropConsumer(c))
		}
	}
	for _, a := range d.Put {
		abandoned = append(abandoned, m.dropRivals(&a.Config)...)
		abandoned = append(abandoned, m.put(consumerHead{Config: a.Config, ID: a.ID, Revision: a.Revision, Created: a.Created})...)
	}
	if old.Retention != m.config.Retention {
		abandoned = []subject.Filter{nil}
	}
	if old.Restoring() && !m.restoring {
		m.endRestore()
		abandoned = []subject.Filter{nil} // ephemeral consumers are not restored
	}
	for _, filter := range abandoned {
		m.sweep(filter)
	}
	if old.MaxPerSubject != m.config.MaxPerSubject {
		m.trimSubjects()
	}
	m.trimStream()
	m.expireMessages()
	m.expireIDs()
}

// dropRivals makes way for a durable consumer. The meta group cannot see
// ephemeral ones, so one that conflicts may have slipped in meanwhile.
func (m *Machine) dropRivals(durable *proto.ConsumerConfig) (abandoned []subject.Filter) {
	if c := m.consumers[durable.Name]; c != nil && !c.Config.Durable {
		abandoned = append(abandoned, m.dropConsumer(c))
	}
	if m.config.Retention == proto.RetainWorkQueue {
		for _, name := range m.ConsumerNames() {
			if c := m.consumers[name]; !c.Config.Durable && c.Config.Filters.Overlaps(durable.Filters) {
				m.dropConsumer(c)
			}
		}
	}
	return abandoned
}

// put creates or updates a consumer, and returns the filter that it gave up, if any.
func (m *Machine) put(head consumerHead) (abandoned []subject.Filter) {
	c := m.consumers[head.Config.Name]
	if c == nil {
		m.addConsumer(head)
		return nil
	}
	oldFilters, former := c.Config.Filters, c.shown
	m.unregister(c)
	c.Config, c.Revision = head.Config, head.Revision
	m.register(c)
	m.announceFor(c, proto.Event{Kind: proto.ConsumerChanged, Former: former})
	m.outbox.readdress(&c.Config)
	if m.dealsByLane(c) && c.Config.DeadLetter == "" {
		m.recallDead(c)
	}
	for _, seq := range c.pending.Keys() {
		// MaxDeliver may be lower now, and what went to the old subject goes to the new.
		if a, _ := c.pending.Get(seq); a.deadline == due || former.DeliverTo != c.Config.DeliverTo && !exceeds(a.count+1, c.Config.MaxDeliver) {
			m.fallDue(c, seq, refused)
		}
	}
	if slices.Equal(oldFilters, c.Config.Filters) {
		return nil
	}
	m.refilter(c)
	return []subject.Filter{oldFilters}
}

// Admit resolves the put, and decides whether it may be done, given all that the stream has.
func (m *Machine) Admit(put *proto.PutConsumer) (changed bool, err error) {
	if m.restoring {
		return false, m.config.Unfinished()
	}
	*put = put.Resolve(m.ConsumerConfig(put.Config.Name))
	configOf := func(c *consumer) *proto.ConsumerConfig { return &c.Config }
	changed, err = put.Config.Admit(put.Mode, &m.config, proto.BearingOn(put.Config.Name, &m.config, m.consumers, configOf))
	if changed {
		err = m.checkConsumerBounds(&put.Config).Err()
	}
	return changed && err == nil, err
}

func (m *Machine) putEphemeral(put proto.PutConsumer) (*proto.ConsumerInfo, *proto.Error) {
	changed, err := m.Admit(&put)
	_, isGroup := proto.ConsumerGroup(put.Config.Name)
	switch {
	case put.Config.Durable:
		return nil, proto.Errorf(proto.CodeBadRequest, "a durable consumer needs an assignment")
	case isGroup && m.config.Queue != nil:
		return nil, proto.Errorf(proto.CodeConsumerConfig, "in a queue, the name %q is for a durable consumer", put.Config.Name)
	case err != nil:
		return nil, proto.AsError(err)
	}
	head := consumerHead{Config: put.Config, Created: m.now}
	if old := m.consumers[put.Config.Name]; old != nil && old.Config.Relay {
		m.restartRelay(old, head)
	} else if changed {
		for _, filter := range m.put(head) {
			m.sweep(filter)
		}
	}
	return m.ConsumerInfo(put.Config.Name), nil
}

// restartRelay takes the new start as an ack of all that went out before it.
func (m *Machine) restartRelay(old *consumer, head consumerHead) {
	out := old.pending.Keys()
	abandoned := m.dropConsumer(old)
	c := m.addConsumer(head)
	for _, seq := range out {
		if seq < c.Next {
			m.release(seq)
		}
	}
	if c.Next > old.Next || !slices.Equal(abandoned, c.Config.Filters) {
		m.sweep(abandoned)
	}
}

func (m *Machine) dropEphemeral(name string) bool {
	c := m.consumers[name]
	if c == nil || c.Config.Durable {
		return false
	}
	m.sweep(m.dropConsumer(c))
	return true
}
