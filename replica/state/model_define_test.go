package state_test

import (
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

func (m *model) adopt(a *proto.Assignment) {
	if m.revision == 0 && a.Config.FirstSeq > 0 {
		m.last.Seq = a.Config.FirstSeq - 1
	}
	m.config, m.revision = a.Config, a.Revision
	m.followSources()
	for name, c := range m.consumers {
		want := a.Consumers[name]
		lost := want != nil && want.ID != c.id || want == nil && c.config.Durable
		for _, durable := range a.Consumers {
			competes := m.config.Retention == proto.RetainWorkQueue && durable.Config.Filters.Overlaps(c.config.Filters)
			lost = lost || competes && !c.config.Durable
		}
		if lost {
			m.drop(name)
		}
	}
	for _, want := range a.Consumers {
		if c := m.consumers[want.Config.Name]; c == nil || c.revision != want.Revision {
			m.put(want.Config, want.ID, want.Created).revision = want.Revision
		}
	}
	m.tidy()
	m.expireMessages()
	m.expireIDs()
}

func (m *model) drop(name string) {
	delete(m.consumers, name)
	m.dropped = append(m.dropped, name)
}

func (m *model) dropEphemeral(name string) bool {
	if c := m.consumers[name]; c == nil || c.config.Durable {
		return false
	}
	m.drop(name)
	m.tidy()
	return true
}

func (m *model) putEphemeral(put proto.PutConsumer) (*proto.ConsumerInfo, *proto.Error) {
	var existing []*proto.ConsumerConfig
	for _, c := range m.consumers {
		existing = append(existing, &c.config)
	}
	name := put.Config.Name
	c := m.consumers[name]
	put = put.Resolve(m.configOf(name))
	changed, err := put.Config.Admit(put.Mode, &m.config, slices.Values(existing))
	switch {
	case put.Config.Durable:
		return nil, refusal(proto.CodeBadRequest)
	case err != nil:
		return nil, refusal(proto.CodeOf(err))
	case c != nil && c.config.Relay:
		m.drop(name)
		restarted := m.put(put.Config, 0, m.now)
		for _, seq := range c.inPhase(out, overdue) {
			if seq <= restarted.passed {
				m.settle(c, seq)
			}
		}
	case changed:
		m.put(put.Config, 0, m.now)
	}
	m.tidy()
	return m.info(m.consumers[name]), nil
}

func (m *model) configOf(name string) *proto.ConsumerConfig {
	if c := m.consumers[name]; c != nil {
		return &c.config
	}
	return nil
}

func (m *model) put(config proto.ConsumerConfig, id uint64, created int64) *modelConsumer {
	c := m.consumers[config.Name]
	if c == nil {
		c = &modelConsumer{config: config, id: id, created: created, duties: map[uint64]*duty{}}
		m.consumers[config.Name] = c
		m.start(c)
	} else if config.DeadLetter != "" {
		m.readdress(config.Name, config.DeadLetter)
	}
	// A work queue's consumer goes back for what its new filters let in.
	goesBack := m.config.Retention == proto.RetainWorkQueue && !slices.Equal(c.config.Filters, config.Filters)
	c.config = config
	m.expireDeliveries()
	for _, s := range m.messages {
		switch {
		case !config.Filters.Match(s.Message.Subject):
			delete(c.duties, s.Seq)
		case c.duties[s.Seq] != nil:
		case m.hiddenFrom(c, s.Seq):
			if m.delayed[s.Seq] && s.Seq >= c.from {
				c.duties[s.Seq] = &duty{phase: notDue}
			}
		case s.Seq > c.passed:
			c.duties[s.Seq] = new(duty)
		case goesBack && !m.inOutbox(s.Seq):
			c.duties[s.Seq] = &duty{latecomer: true}
		}
	}
	return c
}

func (m *model) hiddenFrom(c *modelConsumer, seq uint64) bool {
	return !c.config.Relay && (m.delayed[seq] || m.retired[seq])
}

func (m *model) start(c *modelConsumer) {
	first := m.last.Seq + 1
	latest := map[string]uint64{}
	for _, s := range m.messages {
		matches := c.config.Filters.Match(s.Message.Subject)
		switch start := c.config.Start; {
		case start == proto.StartAll, start == proto.StartAtSeq, start == proto.StartAtTime && s.Time >= c.config.StartTime:
			first = min(first, s.Seq)
		case start == proto.StartLast && (matches || s.Seq == m.messages[0].Seq):
			first = s.Seq
		case start == proto.StartLastPerSubject && matches:
			latest[s.Message.Subject] = s.Seq
		}
	}
	c.passed = max(first, c.config.StartSeq) - 1
	c.delivered.Stream = c.passed
	if resumes := c.config.Start == proto.StartAtSeq && c.config.Ack == proto.AckNone && c.passed <= m.last.Seq; !resumes && c.config.Start != proto.StartLastPerSubject {
		c.from = c.passed + 1
	}
	for _, seq := range latest {
		if !m.hiddenFrom(c, seq) {
			c.duties[seq] = new(duty)
			c.delivered.Stream = min(c.delivered.Stream, seq-1)
		}
	}
}
