package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// natsAccess is what a nats-server.conf says of who its clients are.
type natsAccess struct {
	authorization natsRealm
	accounts      []*natsRealm
	// system and guest are the keys that name the system account, and no_auth_user.
	system, guest         entry
	systemName, guestName string
	noSystem              bool
	authTimeout           value
}

func (f *natsFile) readSystemAccount(e entry) (err error) {
	f.system = e
	f.systemName, err = e.text()
	return err
}

func (f *natsFile) readNoAuthUser(e entry) (err error) {
	f.guest = e
	f.guestName, err = e.text()
	return err
}

// readAccounts takes a list of names too.
func (f *natsFile) readAccounts(e entry) (err error) {
	if !e.isBlock() {
		for _, item := range e.items() {
			if item.name, err = item.text(); err != nil {
				return err
			}
			f.accounts = append(f.accounts, &natsRealm{entry: item})
		}
	}
	for _, child := range e.children() {
		if child.variable {
			continue
		}
		a := &natsRealm{entry: child}
		f.accounts = append(f.accounts, a)
		err := f.readGuard(child, natsKeys{
			"users": reads(a.readUsers), "default_permissions": permissionsInto(&a.defaults),
			"jetstream": reads(a.readJetStream), "limits": reads(a.readLimits),
			"imports exports":           refused("tenants share no subjects"),
			"mappings maps":             noMappings,
			"nkey msg_trace trace_dest": ignored(""),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// unlessNegative is for a limit that Flotilla does not have. A negative one is none.
var unlessNegative = reads(func(f *natsFile, e entry) error {
	if n, _ := e.value.(int64); n < 0 || e.value == false {
		return nil
	}
	f.refuse(e, reasonNoLimit)
	return nil
})

func countInto(field *uint64) natsKey {
	return reads(func(_ *natsFile, e entry) error {
		n, err := e.number()
		*field = uint64(max(n, 0))
		return err
	})
}

func (r *natsRealm) readLimits(f *natsFile, e entry) error {
	return f.readGuard(e, natsKeys{
		"max_connections max_conn": reads(func(f *natsFile, e entry) error {
			if e.value == int64(0) {
				f.refuse(e, "it would admit no client; suspend the tenant instead")
			}
			return countInto(&r.limits.Connections).read(f, e)
		}),
		"max_subscriptions max_subs max_payload max_pay": unlessNegative,
		"max_leafnodes max_leafs":                        ignored("there are no leaf nodes"),
	})
}

func (r *natsRealm) readJetStream(f *natsFile, e entry) (err error) {
	if !e.isBlock() {
		r.jetStream, err = e.enabled()
		return err
	}
	r.jetStream = true
	file, memory := int64(-1), int64(-1)
	sizeInto := func(field *int64) natsKey {
		return reads(func(_ *natsFile, e entry) (err error) { *field, err = e.number(); return err })
	}
	err = f.readGuard(e, natsKeys{
		"max_store max_file max_disk store disk": sizeInto(&file), "max_memory max_mem mem memory": sizeInto(&memory),
		"max_streams streams": countInto(&r.limits.Streams), "max_consumers consumers": countInto(&r.limits.Consumers),
		`max_ack_pending max_bytes_required max_stream_bytes max_bytes mem_max_stream_bytes memory_max_stream_bytes
		 disk_max_stream_bytes store_max_stream_bytes`: unlessNegative,
		"cluster_traffic": ignored(""),
	})
	switch r.limits.StorageBytes = uint64(max(file, 0)) + uint64(max(memory, 0)); {
	case file < 0 && memory >= 0:
		f.refuse(e, "a tenant has one quota for file and memory streams together, so max_mem needs max_file")
	case file == 0 && memory <= 0:
		f.refuse(e, "a tenant's quota cannot be zero; disable jetstream for the account instead")
	case file >= 0:
		f.warn("%s: max_file and max_mem add up to one quota, which counts one replica of each stream", e.origin())
	}
	if r.limits.Consumers > 0 {
		f.warn("%s: max_consumers counts those of all the account's streams together", e.origin())
	}
	return err
}

// setAccess waits for the whole file, whose blocks refer to each other in any order.
func (f *natsFile) setAccess() error {
	if f.authorization.defaults != nil && len(f.authorization.users) == 0 {
		return f.authorization.errorf("its permissions protect nothing, since it has no users; an account has default_permissions of its own")
	}
	// In nats-server, the default account has JetStream only while there is no other but the system's.
	f.authorization.jetStream = !slices.ContainsFunc(f.accounts, func(a *natsRealm) bool { return !f.isSystem(a) })
	if err := f.grantUsers(&f.authorization, proto.DefaultTenant); err != nil {
		return err
	}
	if err := f.setAccounts(); err != nil {
		return err
	}
	switch {
	case f.guestName != "" && !f.guestsChosen:
		return f.guest.errorf("it names none of the users")
	case f.tls.maps && len(f.credentials) == 0:
		return f.tls.errorf("verify_and_map needs users")
	case f.guestsChosen:
	case f.tls.verify && !f.closed && len(f.credentials) == 0, f.guardsOnlyTheSystem():
		f.closed = true
		f.admitGuestsAs(proto.DoorNATS, proto.RoleAdmin)
	}
	if f.monitor.port != "" { // nats-server asks for no credentials there
		f.admitGuests(proto.DoorMonitor, proto.DefaultTenant, proto.Rights{Role: proto.RoleRead, Cluster: true})
	}
	f.setLoginTimeout()
	return nil
}

// guardsOnlyTheSystem is the case in which nats-server has users, and yet takes clients without credentials.
func (f *natsFile) guardsOnlyTheSystem() bool {
	return f.authorization.path == "" && len(f.accounts) == 1 && len(f.credentials) > 0 && f.credentials[0].Tenant == proto.SystemAccount && !f.tls.maps
}

func (f *natsFile) isSystem(a *natsRealm) bool {
	return a.name == cmp.Or(f.systemName, proto.SystemAccount) && !f.noSystem
}

func (f *natsFile) setAccounts() error {
	system := cmp.Or(f.systemName, proto.SystemAccount)
	if system != proto.SystemAccount && !slices.ContainsFunc(f.accounts, func(a *natsRealm) bool { return a.name == system }) {
		return f.system.errorf("it names none of the accounts")
	}
	for _, a := range f.accounts {
		tenant := proto.LocalTenant{Name: a.name}
		if a.limits != (proto.TenantLimits{}) {
			tenant.Limits = &a.limits
		}
		switch err := proto.CheckTenantName(a.name); {
		case f.isSystem(a):
			if tenant.Name = proto.SystemAccount; tenant.Limits != nil {
				return a.errorf("the system account can have no limits")
			}
		case err != nil:
			return fmt.Errorf("%s: %w", a.origin(), err)
		default:
			f.tenants = append(f.tenants, tenant)
		}
		if err := f.grantUsers(a, tenant.Name); err != nil {
			return err
		}
	}
	return nil
}
