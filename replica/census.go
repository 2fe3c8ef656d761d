package replica

import (
	"errors"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

// noteContents needs r.mu. It keeps a copy, so that a census waits for no disk.
func (r *replica) noteContents() {
	r.contents.Store(r.machine.Contents())
}

func (h *Host) answerCensus(request *mesh.Request) {
	var reports []proto.ReplicaReport
	for _, r := range h.all() {
		report := *r.contents.Load()
		report.Stream, report.Leading = r.address.Group.Stream, r.leader.Load() != nil
		if l, h := r.leader.Load(), r.handed.Load(); l != nil && h != nil && h.term == l.Term() {
			report.HandedAgo = time.Since(h.at)
		}
		if fault := r.fault.Load(); fault != nil {
			report.Fault, report.Lost = (*fault).Error(), errors.Is(*fault, errLost)
			if !report.Lost && errors.Is(*fault, vfs.ErrDamaged) {
				report.Damage = report.Fault
			}
		}
		if damage := r.damage.Load(); damage != nil {
			report.Damage = (*damage).Error()
		}
		report.LastIndex, report.LastTerm, report.Recoverable = r.worth()
		reports = append(reports, report)
	}
	request.Reply(proto.Encode(reports))
}
