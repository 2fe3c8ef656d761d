package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
	"github.com/flotillamq/flotilla/tests/harness"
)

func eventually(t *testing.T, line string) {
	t.Helper()
	harness.Await(t, line+" to succeed", func() error {
		if status, stdout, stderr := run(t, line); status != 0 {
			return errors.New(stdout + stderr)
		}
		return nil
	})
}

func TestTheCluster(t *testing.T) {
	eventually(t, "doctor")
	succeeds(t, "health", "Healthy: 3 nodes")
	eventually(t, "ready")
	succeeds(t, "stats", "Streams: 0", "n3 online")
	succeeds(t, "node info n2", "HTTP: "+cluster.Node("n2").HTTPAddr)
	to := cluster.Live(cluster.Node(decode[proto.ClusterInfo](t, "node ls").Leader))[0].Name
	succeeds(t, "cluster stepdown --to "+to, to+" now leads")
	succeeds(t, "cluster status", to+" online leader")
	succeeds(t, "placement plan", "leader", "follower")
	if plan := fails(t, "placement plan --tag disk:ssd", "suitable nodes"); strings.Count(plan, "disk:ssd") != 3 {
		t.Errorf("the plan lacks a reason for each node:\n%s", plan)
	}
	fails(t, "node info n9", `node "n9" not found`)
	fails(t, "stream ls --tenant nobody", `tenant "nobody" not found`)
}

func TestMessagesAndConsumers(t *testing.T) {
	addStream(t, "ORDERS", "--subjects orders.> --max-age 7d")
	succeeds(t, "pub orders.eu first --id 1 -H Source:shop", "Stored as #1 in ORDERS")
	succeeds(t, "pub orders.eu first --id 1", "duplicate of #1")
	tail := harness.Spawn(t, harness.Command{
		Name: "tail", Path: binary, Args: arguments("tail ORDERS"), Env: []string{promptExit}, Dir: harness.TempDir(t),
	})
	tail.AwaitLog("first")
	succeeds(t, "pub orders.us/east", "#2")
	tail.AwaitLog("orders.us/east\n  piped")
	succeeds(t, "stream info ORDERS", "Messages: 2", "Consumers: 0", "Max age: 168h")
	tail.Stop()
	succeeds(t, "stream peek ORDERS --subject orders.eu", "> Source: shop", "first")

	succeeds(t, "consumer add ORDERS billing --ack-wait 1h", "2 messages pending")
	succeeds(t, "consumer next ORDERS billing --ack --wait 20s", "#1", "first")
	succeeds(t, "consumer info ORDERS billing", "Acknowledged up to: 1", "Ack wait: 1h")
	succeeds(t, "consumer lag", "ORDERS billing 1 1 0")
	succeeds(t, "consumer rm ORDERS billing --yes")
	succeeds(t, "consumer ls ORDERS", "no consumers")

	fails(t, "stream rm ORDERS", "pass --yes")
	succeeds(t, "stream edit ORDERS --max-age 0 --description sales")
	succeeds(t, "stream purge ORDERS --keep 1 --yes", "Purged 1 message")
	if s := decode[schema.Stream](t, "stream info ORDERS"); s.Messages != 1 || s.Config.MaxAge != 0 || s.Config.Description != "sales" {
		t.Errorf("got %+v", s)
	}
}

func TestMovingAStream(t *testing.T) {
	addStream(t, "MOVED", "--replicas 1")
	succeeds(t, "pub MOVED kept")
	succeeds(t, "stream move MOVED n1", "on n1.")
	succeeds(t, "stream replace MOVED n1 --with n2", "on n2.")
	succeeds(t, "node drain n2", "n2 is drained")
	succeeds(t, "node ls", "n2 online,draining")
	succeeds(t, "node undrain n2")
	succeeds(t, "stream scale MOVED 3", "on n1, n2, n3.")
	succeeds(t, "stream stepdown MOVED --to n2", "n2 now leads MOVED")
	succeeds(t, "stream verify MOVED", "is consistent")
	succeeds(t, "cluster rebalance", "balanced")
	succeeds(t, "stream ls", "MOVED ok 1")
}

func TestBackupAndRestore(t *testing.T) {
	t.Chdir(t.TempDir())
	addStream(t, "SAVED", "")
	succeeds(t, "pub SAVED kept")
	succeeds(t, "consumer add SAVED reader")
	succeeds(t, "backup create all", "SAVED 3 1 1")
	succeeds(t, "backup create one --stream SAVED", "1 stream, 1 message")
	fails(t, "backup restore one", "SAVED")
	succeeds(t, "stream rm SAVED --yes")
	succeeds(t, "backup restore all --replicas 1", "SAVED 1 1 1")
	succeeds(t, "consumer next SAVED reader --wait 20s", "kept")
}

func TestANodeThatIsDownIsNamedAndCanBeRemoved(t *testing.T) {
	extra := cluster.Add()
	extra.Start()
	eventually(t, "node info "+extra.Name)
	extra.Stop()
	all := servers
	defer func() { servers = all }()
	servers = extra.HTTPAddr
	fails(t, "health", "cannot reach http://"+extra.HTTPAddr)

	servers += "," + all
	harness.Await(t, "health to name the node", func() error {
		if status, stdout, stderr := run(t, "health"); status != 1 || !strings.Contains(stderr, extra.Name+" is offline") {
			return errors.New(stdout + stderr)
		}
		return nil
	})
	if findings := fails(t, "doctor", "problem"); !strings.Contains(findings, "flotilla node rm "+extra.Name) {
		t.Errorf("no remedy in:\n%s", findings)
	}
	succeeds(t, "node rm --yes "+extra.Name, "Removed")
	cluster.Discard(extra)
	eventually(t, "health")
}
