package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// natsKeys says what becomes of each key of one block, under each of its spellings.
type natsKeys map[string]natsKey

type natsKey struct {
	read func(*natsFile, entry) error
	// guard means that the server would be weaker without the key, so a misspelling of it stops the start.
	guard bool
}

// spelled lets a table give several spellings in one string.
func spelled(table natsKeys) natsKeys {
	keys := natsKeys{}
	for spellings, key := range table {
		for spelling := range strings.FieldsSeq(spellings) {
			keys[spelling] = key
		}
	}
	return keys
}

func reads(read func(*natsFile, entry) error) natsKey { return natsKey{read: read} }

// guards is reads for a key that protects the server.
func guards(read func(*natsFile, entry) error) natsKey { return natsKey{read: read, guard: true} }

// ignored is a key that has no effect. The reason may be empty.
func ignored(reason string) natsKey {
	return reads(func(f *natsFile, e entry) error {
		f.ignore(e, reason)
		return nil
	})
}

// refused is a key that stops the start, unless it asks for nothing.
func refused(reason string) natsKey {
	return natsKey{guard: true, read: func(f *natsFile, e entry) error {
		if e.blank() {
			f.ignore(e, "")
		} else {
			f.refuse(e, reason)
		}
		return nil
	}}
}

const reasonNoLimit = "Flotilla would not enforce this limit"

var (
	noPermissions = refused("nodes have no permissions, so every subject would cross between them")
	noProxies     = refused("Flotilla would not check which proxy a client comes through")
	noLimit       = refused(reasonNoLimit)
	noMappings    = ignored("messages keep the subjects that they are published to")
)

var serverKeys = spelled(natsKeys{
	"server_name":                sets(keyName),
	"server_tags":                reads((*natsFile).readTags),
	"listen":                     reads(func(f *natsFile, e entry) error { return f.clients.readAddress(e) }),
	"host net":                   reads(func(f *natsFile, e entry) error { return f.clients.readHost(e) }),
	"port":                       reads(func(f *natsFile, e entry) error { return f.clients.readPort(e) }),
	"http":                       reads(func(f *natsFile, e entry) error { return f.monitor.readAddress(e) }),
	"http_port monitor_port":     reads(func(f *natsFile, e entry) error { return f.monitor.readPort(e) }),
	"client_advertise":           sets(keyNATSAdvertise),
	"max_payload":                reads((*natsFile).readMaxPayload),
	"max_pending":                setsIfPositive(keyMaxPending),
	"max_connections max_conn":   sets(keyMaxConnections),
	"max_subscriptions max_subs": setsIfPositive(keyMaxSubscriptions),
	"max_control_line":           reads((*natsFile).readMaxControlLine),
	"debug trace trace_verbose":  reads((*natsFile).readVerbosity),
	"store_dir storedir":         sets(keyDataDir),
	"jetstream":                  reads((*natsFile).readJetStream),
	"cluster":                    reads(func(f *natsFile, e entry) error { return f.readBlock(e, clusterKeys) }),

	"authorization":                          guards((*natsFile).readAuthorization),
	"accounts":                               guards((*natsFile).readAccounts),
	"no_auth_user":                           guards((*natsFile).readNoAuthUser),
	"system_account system":                  reads((*natsFile).readSystemAccount),
	"no_system_account no_system no_sys_acc": reads(func(f *natsFile, e entry) (err error) { f.noSystem, err = e.enabled(); return err }),
	"tls":                                    guards((*natsFile).readTLS),
	"https":                                  guards(func(f *natsFile, e entry) error { return f.secureMonitor.readAddress(e) }),
	"https_port":                             guards(func(f *natsFile, e entry) error { return f.secureMonitor.readPort(e) }),
	"allow_non_tls":                          reads((*natsFile).readAllowNonTLS),

	"ocsp":                                   refused("Flotilla staples no OCSP responses"),
	"max_sub_tokens max_subscription_tokens": noLimit,
	"proxies":                                noProxies,
	"leaf leafnodes":                         refused("leaf nodes are not supported by Flotilla"),
	"gateway":                                refused("gateways are not supported by Flotilla"),
	"mqtt":                                   refused("MQTT is not supported by Flotilla"),
	`operator operators root roots root_operator root_operators trusted trusted_keys resolver account_resolver
	 accounts_resolver resolver_tls resolver_preload resolver_pinned_accounts default_sentinel`: refused("operator mode and its JWTs are not supported by Flotilla"),

	"websocket ws":   ignored("no WebSocket listener is opened"),
	"mappings maps":  noMappings,
	"http_base_path": ignored("the monitoring routes are at the root"),
	"logfile log_file logfile_size_limit log_size_limit logfile_max_num log_max_num syslog remote_syslog": ignored("the log goes to standard error"),
	`logtime logtime_utc trace_headers max_traced_msg_len pidfile pid_file ports_file_dir prof_port prof_block_rate
	 ping_interval ping_max write_deadline write_timeout lame_duck_duration lame_duck_grace_period proxy_protocol
	 no_header_support ocsp_cache
	 connect_error_reports reconnect_error_reports disable_sublist_cache no_sublist_cache server_metadata
	 feature_flags default_js_domain no_fast_producer_stall max_closed_clients`: ignored(""),
})

var jetStreamKeys = spelled(natsKeys{
	"store store_dir storedir": sets(keyDataDir),
	"enable enabled":           reads((*natsFile).readJetStreamSwitch),

	"key ek encryption_key":                readEncryptionKey(0),
	"prev_key prev_ek prev_encryption_key": readEncryptionKey(1),
	"cipher":                               ignored("encryption is always AES-256-GCM"),

	"tpm":        refused("keys come only from a variable or a file"),
	"limits":     noLimit,
	"unique_tag": refused("replicas could share a tag's value; give each stream the metadata flotilla.spread_by instead"),

	"max_mem max_mem_store max_memory_store": setsQuota(proto.MemoryQuota),
	"max_file max_file_store":                setsQuota(proto.FileQuota),
	"sync sync_interval":                     ignored("every write is synced before it is acknowledged"),
	"domain":                                 ignored("clients must use JetStream without a domain"),
	`strict extension_hint max_outstanding_catchup max_buffered_size max_buffered_msgs request_queue_limit
	 info_queue_limit meta_compact meta_compact_size meta_compact_sync max_concurrent_io`: ignored(""),
})

var clusterKeys = spelled(natsKeys{
	"name":                        sets(keyClusterName),
	"listen":                      reads(func(f *natsFile, e entry) error { return f.peers.readAddress(e) }),
	"host net":                    reads(func(f *natsFile, e entry) error { return f.peers.readHost(e) }),
	"port":                        reads(func(f *natsFile, e entry) error { return f.peers.readPort(e) }),
	"advertise cluster_advertise": reads(func(f *natsFile, e entry) error { return f.advertised.readAdvertised(e) }),
	"routes":                      reads((*natsFile).readRoutes),

	"authorization": guards(func(f *natsFile, e entry) error { return f.readBlock(e, routeAuthorizationKeys) }),
	"tls":           guards((*natsFile).readClusterTLS),
	"permissions":   noPermissions,

	"no_advertise": ignored("clients are told every node's address"),
	"connect_retries connect_backoff pool_size accounts compression ping_interval ping_max write_deadline write_timeout": ignored(""),
})

var routeAuthorizationKeys = spelled(natsKeys{
	"user username": reads(func(f *natsFile, e entry) (err error) { f.login.user, err = e.text(); return err }),
	"pass password": reads((*natsFile).readRoutePassword),

	"token users auth_callout auth_hook proxy_required":  refused("nodes prove themselves with the cluster key alone"),
	"permissions default_permission default_permissions": noPermissions,
	"timeout": ignored(""),
})

// protections are the keys that guard something in whichever block they are.
var protections = []string{"authorization", "accounts", "user", "users", "password", "token", "nkey", "permissions", "tls", "cert_file", "key_file"}

// seemsProtective reports whether an unknown key is a guard that is misspelled or
// in the wrong block, or holds one.
func (keys natsKeys) seemsProtective(e entry) bool {
	if slices.Contains(protections, e.key) {
		return true
	}
	if near := closest(e.key, slices.Sorted(maps.Keys(keys))); keys[near].guard {
		return true
	}
	return slices.ContainsFunc(e.items(), func(item entry) bool {
		return slices.ContainsFunc(item.children(), natsKeys{}.seemsProtective)
	})
}
