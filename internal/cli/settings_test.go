package cli

import (
	"reflect"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/proto/schema"
)

// Each flag is set in turn, and must reach the patch alone and with its value.
func TestEverySettingHasItsOwnFlag(t *testing.T) {
	for what, build := range map[string]func(*cobra.Command) (patch func() any){
		"stream": func(cmd *cobra.Command) func() any {
			var config schema.StreamConfig
			streamFlags(cmd, &config)
			sealFlag(cmd, &config)
			return func() any { return patchOf(cmd.Flags(), config) }
		},
		"consumer": func(cmd *cobra.Command) func() any {
			var config schema.ConsumerConfig
			consumerFlags(cmd, &config)
			return func() any { return consumerPatchOf(cmd.Flags(), config) }
		},
	} {
		all, reached := new(cobra.Command), map[string]bool{"Name": true}
		fields := reflect.TypeOf(build(all)()).Fields()
		all.Flags().VisitAll(func(flag *pflag.Flag) {
			cmd := new(cobra.Command)
			patch := build(cmd)
			for _, value := range []string{"1", "1s", "a=b", "header:K", "2030-01-02T03:04:05Z", "interest", "new", "all", "pinned"} {
				if cmd.Flags().Set(flag.Name, value) == nil {
					break
				}
			}
			for field, value := range reflect.ValueOf(patch()).Fields() {
				if value.IsNil() {
					continue
				}
				if value.Elem().IsZero() || reached[field.Name] {
					t.Errorf("%s: --%s gives %s the value %v, or is its second flag", what, flag.Name, field.Name, value.Elem())
				}
				reached[field.Name] = true
			}
		})
		for field := range fields {
			if !reached[field.Name] {
				t.Errorf("%s: no flag sets %s", what, field.Name)
			}
		}
	}
}

func TestRoutingFlagsReadWhatInfoPrints(t *testing.T) {
	for text, value := range map[string]pflag.Value{
		"a.*=b.{{partition(3, 1)}}":                                    new(transformFlag),
		">=copy.> headers-only":                                        new(republishFlag),
		"A filter=a.=.> start-seq=7":                                   new(sourceFlag),
		"A transform=a=b transform=c= start-time=2030-01-02T03:04:05Z": new(sourcesFlag),
		"1s,1m0s": new(spans),
	} {
		if err := value.Set(text); err != nil || value.String() != text {
			t.Errorf("%q became %q, %v", text, value, err)
		}
		if err := value.Set(""); err != nil || value.String() != "" {
			t.Errorf("clearing %q left %q, %v", text, value, err)
		}
	}
	for _, text := range []string{"A a.>", "A filter=", "A colour=red", "A start-seq=-1", "A start-time=today", "A transform=a"} {
		if new(sourceFlag).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
