package config

import (
	"fmt"

	"github.com/spf13/pflag"
)

const fileFlag = "config"

// AddFlags adds --config, and a flag for every setting.
func AddFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.VarP(&flagText{kind: kindPath}, fileFlag, "c", "a YAML file of settings, a nats-server.conf or MelonMQ's appsettings.json")
	for _, s := range settings {
		flag := flags.VarPF(&flagText{kind: s.kind, text: s.fallback}, s.flag(), "", s.usage)
		flag.Hidden = s.kind == kindSecret // it exists only to be refused with a remedy
		if s.kind == kindSwitch {
			flag.NoOptDefVal = "true"
		}
	}
}

// flagText keeps a flag's text for Load to check, so that its errors read like
// those of the other sources.
type flagText struct {
	kind kind
	text string
}

func (f *flagText) Type() string   { return string(f.kind) }
func (f *flagText) String() string { return f.text }

func (f *flagText) Set(text string) error {
	if f.kind == kindList && f.text != "" {
		text = f.text + "," + text
	}
	f.text = text
	return nil
}

func readFlags(flags *pflag.FlagSet) ([]value, error) {
	var values []value
	for _, s := range settings {
		flag := flags.Lookup(s.flag())
		if !flag.Changed {
			continue
		}
		v := value{setting: s, text: flag.Value.String(), origin: "--" + s.flag()}
		if s.kind == kindSecret {
			return nil, fmt.Errorf("%s: other users can read a command line; set %s or --%s-file", v, s.variable(), s.flag())
		}
		values = append(values, v)
	}
	return values, nil
}
