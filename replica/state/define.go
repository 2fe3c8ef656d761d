package state

import (
	"maps"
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
	for _, name := range m.ConsumerNames() {
		if c, want := m.consumers[name], a.Consumers[name]; c.Config.Durable && (want == nil || want.ID != c.ID) {
			d.Drop = append(d.Drop, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.Consumers)) {
		if c, want := m.consumers[name], a.Consumers[name]; c == nil || c.Revision != want.Revision {
			d.Put = append(d.Put, want)
		}
	}
	return d
}

func (m *Machine) define(d *proto.Definition) {
	if d.Revision <= m.revision {
		return
	}
	old := m.config
	m.version = max(m.version, d.Version)
	m.revision, m.config, m.restoring = d.Revision, d.Config, d.Config.Restoring()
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
	oldFilters := c.Config.Filters
	m.unregister(c)
	c.Config, c.Revision = head.Config, head.Revision
	m.register(c)
	for _, seq := range c.ready.Keys() {
		m.fallDue(c, seq) // MaxDeliver may be lower now
	}
	if slices.Equal(oldFilters, c.Config.Filters) {
		return nil
	}
	m.refilter(c)
	return []subject.Filter{oldFilters}
}

// Admit decides whether the consumer may be put, given all that the stream has.
func (m *Machine) Admit(put *proto.PutConsumer) (changed bool, err error) {
	if m.restoring {
		return false, m.config.Unfinished()
	}
	changed, err = put.Config.Admit(put.Mode, &m.config, func(yield func(*proto.ConsumerConfig) bool) {
		for _, c := range m.consumers {
			if !yield(&c.Config) {
				return
			}
		}
	})
	if changed {
		err = m.checkConsumerBounds(&put.Config).Err()
	}
	return changed && err == nil, err
}

func (m *Machine) putEphemeral(put *proto.PutConsumer) (*proto.ConsumerInfo, *proto.Error) {
	if put.Config.Durable {
		return nil, proto.Errorf(proto.CodeBadRequest, "a durable consumer needs an assignment")
	}
	changed, err := m.Admit(put)
	if err != nil {
		return nil, proto.AsError(err)
	}
	if changed {
		for _, filter := range m.put(consumerHead{Config: put.Config, Created: m.now}) {
			m.sweep(filter)
		}
	}
	return m.ConsumerInfo(put.Config.Name), nil
}

func (m *Machine) dropEphemeral(name string) bool {
	c := m.consumers[name]
	if c == nil || c.Config.Durable {
		return false
	}
	m.sweep(m.dropConsumer(c))
	return true
}
