package faultfs

import "slices"

// place is a name in a directory. The zero place is nowhere.
type place struct {
	dir  *node
	name string
}

func (p place) node() *node { return p.dir.names[p.name] }

// nameChange is a creation (from nowhere), a removal (to nowhere) or a rename.
type nameChange struct {
	node     *node
	from, to place
}

// apply makes the change in the given view of each directory, unless it
// depends on an earlier change which that view lacks.
func (c nameChange) apply(view func(dir *node) map[string]*node) {
	if c.from.dir != nil {
		if view(c.from.dir)[c.from.name] != c.node {
			return
		}
		delete(view(c.from.dir), c.from.name)
	}
	if c.to.dir != nil {
		view(c.to.dir)[c.to.name] = c.node
	}
}

func (f *FS) changeName(c nameChange) {
	c.apply(func(dir *node) map[string]*node { return dir.names })
	f.journal = append(f.journal, c)
}

// syncNames makes the changes in dir durable. A rename between directories is
// atomic, so it takes the other directory's earlier changes along.
func (f *FS) syncNames(dir *node) {
	involved := map[*node]bool{dir: true}
	var synced, rest []nameChange
	for _, c := range slices.Backward(f.journal) {
		if !involved[c.from.dir] && !involved[c.to.dir] {
			rest = append(rest, c)
			continue
		}
		synced = append(synced, c)
		if c.from.dir != nil && c.to.dir != nil {
			involved[c.from.dir], involved[c.to.dir] = true, true
		}
	}
	for _, c := range slices.Backward(synced) {
		c.apply(func(dir *node) map[string]*node { return dir.syncedNames })
	}
	slices.Reverse(rest)
	f.journal = rest
}
