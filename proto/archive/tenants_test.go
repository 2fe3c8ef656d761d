package archive

import (
	"reflect"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func tenant(name, accountID string, keys ...proto.AccessKey) Record {
	return Record{Tenant: &proto.Tenant{Name: name, AccountID: accountID, Keys: keys}}
}

func TestTenantsComeFirstAndShareNothing(t *testing.T) {
	one, two, key := proto.NewAccountID(), proto.NewAccountID(), proto.NewAccessKey()
	sample := []Record{tenant("t", one, key), tenant("u", two), stream("A"), tail(0)}
	records, err := read(write(t, sample))
	if must(t, err); !reflect.DeepEqual(records, sample) {
		t.Errorf("read back %+v", records)
	}
	for words, records := range map[string][]Record{
		"follows a stream":       {stream("A"), tail(0), tenant("t", one)},
		`tenant "t" twice`:       {tenant("t", one), tenant("t", two)},
		`"u" has the account id`: {tenant("t", one), tenant("u", one)},
		`"v" has the account id`: {tenant("t", one, key), tenant("v", two, key)},
		"12 digits":              {tenant("t", "1")},
		"malformed":              {tenant("t", one, proto.AccessKey{ID: key.ID})},
	} {
		wantImpossible(t, records, words)
	}
}
