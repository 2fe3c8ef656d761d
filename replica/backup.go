package replica

// offerBackups registers the host's side of a backup.
func (h *Host) offerBackups() {}
