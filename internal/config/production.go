package config

import (
	"fmt"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

const productionFounders = 3

// checkProduction names all that is missing at once. An ASP.NET environment asks only for what MelonMQ does.
func (l *loader) checkProduction() error {
	if !l.Production {
		return nil
	}
	missing := l.melonShortfalls
	if l.Production = l.given[keyProduction].origin != environmentVariable; l.Production {
		missing = append(l.shortfalls(), missing...)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s needs %s", l.describe(keyProduction), strings.Join(missing, "; "))
	}
	return nil
}

func (c *Config) shortfalls() []string {
	var open, plain []string
	for _, listener := range clientListeners {
		if c.address(listener.key) == "" {
			continue
		}
		// Probes and exporters on the node's own machine may look without credentials.
		if role := c.guestRole(listener); role != "" && (role != proto.RoleRead || c.reachable(listener)) {
			open = append(open, listener.key)
		}
		if !c.alwaysTLS(listener) {
			plain = append(plain, listener.key)
		}
	}
	joins := c.Expect == 0 && len(c.Join) > 0 // its cluster's founders were held to the check
	return unmet(
		demand{len(open) == 0, "authentication on " + strings.Join(open, ", ") + " (set FLOTILLA_ADMIN_TOKEN and --require-auth)"},
		demand{len(plain) == 0, "TLS on " + strings.Join(plain, ", ") + " (set --tls-cert-file and --tls-key-file)"},
		demand{len(c.ClusterKeys) > 0 && c.ClusterKeys.checkLength(advisedKeyBytes) == nil,
			fmt.Sprintf("a cluster key of at least %d characters (set --cluster-key-file)", advisedKeyBytes)},
		demand{joins || max(c.Expect, c.ExpectAmong) >= productionFounders, "three founders (set --join and --expect 3)"},
	)
}

type demand struct {
	met  bool
	what string
}

func unmet(demands ...demand) (missing []string) {
	for _, d := range demands {
		if !d.met {
			missing = append(missing, d.what)
		}
	}
	return missing
}
