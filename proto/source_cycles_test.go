package proto

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// copiers reads lines of "<stream> <origin> [<filter> [<destination>]]".
func copiers(lines ...string) map[string]*StreamConfig {
	streams := map[string]*StreamConfig{}
	for _, line := range lines {
		f := append(strings.Fields(line), "", "")
		if streams[f[0]] == nil {
			streams[f[0]] = &StreamConfig{Name: f[0]}
		}
		streams[f[0]].Sources = append(streams[f[0]].Sources, Source{Stream: f[1], Transforms: []Transform{{f[2], f[3]}}})
	}
	return streams
}

func checkCyclesOfA(streams map[string]*StreamConfig) error {
	return streams["A"].CheckCycles(func(name string) *StreamConfig { return streams[name] })
}

func TestCycles(t *testing.T) {
	for graph, cyclic := range map[string]bool{
		"A B":                                 false,
		"A B, B A":                            true,
		"A B, B C, C A":                       true,
		"A B, A C, B D, C D":                  false,
		"A B b, B A a":                        false,
		"A B x, B A x":                        true,
		"A B b, B A":                          true,
		"A B b, B A a b":                      false,
		"A B b a, B A a b":                    true,
		"A B b.* $1, B A a.* b.$1":            true,
		"A B $KV.b.>, B A $KV.a.>":            false,
		"A B b.* $KV.$1, B A a.* b.$1":        false,
		"A B b.* {{split(1,-)}}, B A x.y b.z": true,
		"A B, B C c, C B b":                   false,
	} {
		err := checkCyclesOfA(copiers(strings.Split(graph, ", ")...))
		if breach, _ := errors.AsType[*Breach](err); cyclic != (err != nil) || cyclic && breach.Rule != RuleCopyCycle {
			t.Errorf("%s: got %v", graph, err)
		}
	}
}

func TestTheSearchForACycleIsBounded(t *testing.T) {
	var lines []string
	for i := range maxSources {
		lines = append(lines, fmt.Sprint("A B a.", i), fmt.Sprint("B C b.", i))
	}
	if err := checkCyclesOfA(copiers(lines...)); err == nil || !strings.Contains(err.Error(), "too many") {
		t.Errorf("got %v", err)
	}
}
