package history

import "slices"

func (h *History) checkChanges(v *verdict) {
	if len(h.Listings) == 0 {
		v.add(ErrInconclusive, "the streams were not listed at the end")
	}
	for _, r := range h.Denials {
		v.add(ErrLost, "%+v", r)
	}
	changes := groupBy(h.Changes, func(c Change) string { return c.Stream })
	for _, l := range h.Listings {
		for name, attempts := range changes {
			if mustExist(attempts) && !slices.Contains(l.Streams, name) {
				v.add(ErrLost, "%s does not list %s after %+v", l.Node, name, attempts)
			}
		}
		for _, name := range l.Streams {
			switch attempts := changes[name]; {
			case !created(attempts, Done) && !created(attempts, Unknown):
				v.add(ErrInvented, "%s lists %s after %+v", l.Node, name, attempts)
			case deleted(attempts, Done) && !created(attempts, Unknown):
				v.add(ErrLost, "%s still lists %s after %+v", l.Node, name, attempts)
			}
		}
	}
}

func mustExist(attempts []Change) bool {
	return created(attempts, Done) && !deleted(attempts, Done) && !deleted(attempts, Unknown)
}

func created(attempts []Change, outcome Outcome) bool {
	return slices.ContainsFunc(attempts, func(c Change) bool { return !c.Delete && c.Outcome == outcome })
}

func deleted(attempts []Change, outcome Outcome) bool {
	return slices.ContainsFunc(attempts, func(c Change) bool { return c.Delete && c.Outcome == outcome })
}
