// Package rules decides who may do what, and how fast. It does no I/O.
//
// Invariants:
//   - An action that is not in the table is allowed to nobody.
//   - A denial beats a permission.
//
// It is not for import outside Flotilla, and may change in any release.
package rules

import (
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// Scope is what an action concerns.
type Scope uint8

// The scopes. The cluster's needs proto.Rights.Cluster.
const (
	Tenant Scope = iota
	Cluster
)

// Audit says when the audit log records an action that is allowed.
type Audit uint8

// The choices.
const (
	Never  Audit = iota
	AsData       // only for a tenant with AuditData
	Always
)

// Rule is one row of the table.
type Rule struct {
	Role  proto.Role // the least
	Scope Scope
	Audit Audit
}

var table = map[proto.Action]Rule{}

func action(name proto.Action, role proto.Role, scope Scope, audit Audit) proto.Action {
	table[name] = Rule{role, scope, audit}
	return name
}

const (
	read     = proto.RoleRead
	app      = proto.RoleApp
	operator = proto.RoleOperator
	admin    = proto.RoleAdmin
)

// The table. The names are in audit records, and permanent.
var (
	Inspect      = action("inspect", read, Tenant, Never)
	ViewTenant   = action("tenant.view", read, Tenant, Never) // with its usage
	ReadMessages = action("message.read", read, Tenant, AsData)
	Subscribe    = action("subject.subscribe", read, Tenant, AsData)

	Publish         = action("message.publish", app, Tenant, AsData)
	Consume         = action("message.consume", app, Tenant, AsData)
	Settle          = action("message.settle", app, Tenant, Never)
	RollUp          = action("message.roll_up", app, Tenant, AsData)
	PutEphemeral    = action("consumer.put_ephemeral", app, Tenant, AsData)
	DeleteEphemeral = action("consumer.delete_ephemeral", app, Tenant, AsData)
	PutConsumer     = action("consumer.put", app, Tenant, Always)
	DeleteConsumer  = action("consumer.delete", app, Tenant, Always)
	CreateStream    = action("stream.create", app, Tenant, Always)
	UpdateStream    = action("stream.update", app, Tenant, Always)
	CreateQueue     = action("queue.create", app, Tenant, Always)
	UpdateQueue     = action("queue.update", app, Tenant, Always)
	DeclareExchange = action("exchange.declare", app, Tenant, Always)
	Bind            = action("exchange.bind", app, Tenant, Always)
	Unbind          = action("exchange.unbind", app, Tenant, Always)

	DeleteMessage  = action("message.delete", operator, Tenant, Always)
	Redrive        = action("message.redrive", operator, Tenant, Always)
	CancelRedrive  = action("message.cancel_redrive", operator, Tenant, Always)
	PauseConsumer  = action("consumer.pause", operator, Tenant, Always)
	UnpinConsumer  = action("consumer.unpin", operator, Tenant, Always)
	PurgeStream    = action("stream.purge", operator, Tenant, Always)
	DeleteStream   = action("stream.delete", operator, Tenant, Always)
	VerifyStream   = action("stream.verify", operator, Tenant, Always)
	StepDownStream = action("stream.stepdown", operator, Tenant, Always)
	MoveStream     = action("stream.move", operator, Tenant, Always)
	PurgeQueue     = action("queue.purge", operator, Tenant, Always)
	DeleteQueue    = action("queue.delete", operator, Tenant, Always)
	CollectQueues  = action("queue.collect", operator, Tenant, Always)
	DeleteExchange = action("exchange.delete", operator, Tenant, Always)

	BackUpStream     = action("stream.backup", admin, Tenant, Always)
	RestoreStream    = action("stream.restore", admin, Tenant, Always)
	ImportStream     = action("stream.import", admin, Tenant, Always)
	RecoverStream    = action("stream.recover", admin, Tenant, Always)
	ListCredentials  = action("credential.list", admin, Tenant, Never)
	CreateCredential = action("credential.create", admin, Tenant, Always)
	RevokeCredential = action("credential.revoke", admin, Tenant, Always)
	ReadAudit        = action("audit.read", admin, Tenant, Never)

	Monitor = action("cluster.monitor", read, Cluster, Never) // all tenants' names, counts and metrics

	StepDownMeta = action("cluster.stepdown", operator, Cluster, Always)
	Rebalance    = action("cluster.rebalance", operator, Cluster, Always)
	DrainNode    = action("node.drain", operator, Cluster, Always)
	UndrainNode  = action("node.undrain", operator, Cluster, Always)

	RemoveNode     = action("node.remove", admin, Cluster, Always)
	ProfileNode    = action("node.profile", admin, Cluster, Always)
	UpgradeCluster = action("cluster.upgrade", admin, Cluster, Always)
	RecoverCluster = action("cluster.recover", admin, Cluster, Always)
	BackUpCluster  = action("cluster.backup", admin, Cluster, Always)
	RestoreCluster = action("cluster.restore", admin, Cluster, Always)
	CreateTenant   = action("tenant.create", admin, Cluster, Always)
	ChangeTenant   = action("tenant.update", admin, Cluster, Always)
	SuspendTenant  = action("tenant.suspend", admin, Cluster, Always)
	ResumeTenant   = action("tenant.resume", admin, Cluster, Always)
	DeleteTenant   = action("tenant.delete", admin, Cluster, Always)
	ActAsTenant    = action("tenant.select", admin, Cluster, Never)
	// A certificate's names mean the same in every tenant, so no tenant may claim one.
	GrantWidely = action("credential.create_wide", admin, Cluster, Always)
)

// Login is only in the audit log, for one that is refused.
const Login proto.Action = "login"

// Of returns an action's row.
func Of(a proto.Action) Rule { return table[a] }

// Actions lists the table, by name.
func Actions() []proto.Action { return slices.Sorted(maps.Keys(table)) }

// Check returns nil if the rights cover the action. One on another tenant than their
// own is foreign, and needs them to extend to the cluster.
func Check(rights *proto.Rights, a proto.Action, foreign bool) *proto.Error {
	rule, known := table[a]
	switch {
	case !known:
		return proto.Errorf(proto.CodeForbidden, "nobody may do %s", a)
	case (rule.Scope == Cluster || foreign) && (!rights.Cluster || !rights.Role.Includes(rule.Role)):
		return proto.Errorf(proto.CodeForbidden, "%s needs the role %s over the whole cluster", a, rule.Role)
	case !rights.Role.Includes(rule.Role):
		return proto.Errorf(proto.CodeForbidden, "%s needs the role %s", a, rule.Role)
	}
	return nil
}
