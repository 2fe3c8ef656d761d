package archive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

func (a *audit) addTenant(t *proto.Tenant) error {
	switch err := t.Validate(); {
	case err != nil:
		return err
	case len(a.streams)+len(a.exchanges) > 0:
		return fmt.Errorf("tenant %q follows a stream or an exchange", t.Name)
	case len(a.tenants) == proto.MaxTenants:
		return errors.New("it has more tenants than a cluster can")
	case !a.claim(name{kind: "tenant", text: t.Name}):
		return fmt.Errorf("it holds tenant %q twice", t.Name)
	case !a.claim(name{kind: "account", text: t.AccountID}),
		slices.ContainsFunc(t.Keys, func(k proto.AccessKey) bool { return !a.claim(name{kind: "key", text: k.ID}) }):
		return fmt.Errorf("tenant %q has the account id, or an access key, of another", t.Name)
	}
	a.tenants = append(a.tenants, proto.RestoredTenant{Name: t.Name, AccountID: t.AccountID, Keys: len(t.Keys)})
	return nil
}
