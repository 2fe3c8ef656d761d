package differential

import (
	"strings"
	"sync"

	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/tests/harness"
)

// apiSubjects is all that nats-server 2.15.3 serves under $JS, and what the
// nats CLI's operator commands need under $SYS.
const apiSubjects = `
	$JS.API.INFO
	$JS.API.STREAM.CREATE.* $JS.API.STREAM.UPDATE.* $JS.API.STREAM.DELETE.* $JS.API.STREAM.INFO.* $JS.API.STREAM.PURGE.*
	$JS.API.STREAM.NAMES $JS.API.STREAM.LIST $JS.API.STREAM.MSG.GET.* $JS.API.STREAM.MSG.DELETE.*
	$JS.API.STREAM.SNAPSHOT.* $JS.API.STREAM.RESTORE.* $JS.API.STREAM.LEADER.STEPDOWN.*
	$JS.API.STREAM.PEER.REMOVE.* $JS.API.STREAM.PEER.EVACUATE.* $JS.API.STREAM.CANCEL_MOVE.*
	$JS.API.DIRECT.GET.* $JS.API.DIRECT.GET.*.>
	$JS.API.CONSUMER.CREATE.* $JS.API.CONSUMER.CREATE.*.* $JS.API.CONSUMER.CREATE.*.*.> $JS.API.CONSUMER.DURABLE.CREATE.*.*
	$JS.API.CONSUMER.NAMES.* $JS.API.CONSUMER.LIST.* $JS.API.CONSUMER.INFO.*.* $JS.API.CONSUMER.DELETE.*.*
	$JS.API.CONSUMER.MSG.NEXT.*.* $JS.API.CONSUMER.PAUSE.*.* $JS.API.CONSUMER.UNPIN.*.* $JS.API.CONSUMER.RESET.*.*
	$JS.API.CONSUMER.LEADER.STEPDOWN.*.* $JS.API.CONSUMER.PEER.REMOVE.*.* $JS.API.CONSUMER.PEER.EVACUATE.*.*
	$JS.API.META.LEADER.STEPDOWN $JS.API.META.RESCUE $JS.API.SERVER.REMOVE $JS.API.SERVER.EVACUATE
	$JS.API.ACCOUNT.PURGE.* $JS.API.ACCOUNT.STREAM.MOVE.*.* $JS.API.ACCOUNT.STREAM.CANCEL_MOVE.*.*
	$JS.ACK.> $JS.FC.> $JS.SNAPSHOT.ACK.> $JS.SNAPSHOT.RESTORE.>
	$SYS.REQ.USER.INFO $SYS.REQ.SERVER.PING $SYS.REQ.SERVER.PING.JSZ $SYS.REQ.SERVER.PING.VARZ`

// usedSubjects holds the subject of every message that a scenario has made itself.
var usedSubjects sync.Map

func checkSubjectsUsed(t harness.T) {
	for filter := range strings.FieldsSeq(apiSubjects) {
		used := false
		for sent := range usedSubjects.Range {
			used = used || subject.Match(filter, sent.(string))
		}
		if !used {
			t.Errorf("no scenario uses %s", filter)
		}
	}
}
