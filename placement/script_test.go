package placement

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

var rewrite = flag.Bool("rewrite", false, "write the answers into the scripts; then read the diff")

// TestScripts runs the files in testdata. Each paragraph is a case: comments, the
// nodes, any streams and one command, then "----" and the answer.
//
//	nodes a; b down; c draining tag=az:1 free=10 holds=2 leads=1   (free is in MiB)
//	stream on=a,b,c [count=N] RULES                                (the first leads)
//	choose RULES | explain RULES | check on=a,b RULES | adjust on=a,b [avoid=a] RULES
//	balance-leaders | balance-replicas
//
// RULES are any of replicas=N, tags=x,y, exclude=x,y, spread=key and cluster=name.
// Without replicas, there are as many as on names.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { runScript(t, file) })
	}
}

func runScript(t *testing.T, file string) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	cases := strings.Split(strings.TrimSpace(string(text)), "\n\n")
	for i, paragraph := range cases {
		input, want, _ := strings.Cut(paragraph, "\n----\n")
		got := runCase(input)
		if got != want && !*rewrite {
			t.Errorf("%s\n---- got\n%s\n---- want\n%s", input, got, want)
		}
		cases[i] = input + "\n----\n" + got
	}
	if *rewrite {
		if err := os.WriteFile(file, []byte(strings.Join(cases, "\n\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func runCase(input string) string {
	var nodes []Node
	var streams []Stream
	for line := range strings.SplitSeq(input, "\n") {
		switch command, rest, _ := strings.Cut(line, " "); command {
		case "#":
		case "nodes":
			nodes = parseNodes(rest)
		case "stream":
			a := parseArguments(rest)
			for range a.count {
				streams = append(streams, Stream{ID: proto.StreamID(len(streams) + 1), Request: a.request, Nodes: a.on, Leader: a.on[0]})
			}
		default:
			return runCommand(command, parseArguments(rest), streams, nodes)
		}
	}
	panic("no command in " + input)
}

func runCommand(command string, a arguments, streams []Stream, nodes []Node) string {
	switch command {
	case "choose":
		return showChoice(Choose(a.request, nodes))
	case "adjust":
		return showChoice(Adjust(a.request, a.on, a.avoid, nodes))
	case "check":
		return showChoice([]proto.NodeID{"ok"}, Check(a.request, a.on, nodes))
	case "explain":
		return showPlan(Explain(a.request, nodes))
	case "balance-leaders":
		return showMoves(BalanceLeaders(streams, nodes))
	case "balance-replicas":
		return showMoves(BalanceReplicas(streams, nodes))
	}
	panic("unknown command " + command)
}

func showChoice(chosen []proto.NodeID, err error) string {
	if err != nil {
		return fmt.Sprintf("%s: %v", proto.CodeOf(err), err)
	}
	return strings.Trim(fmt.Sprint(chosen), "[]")
}

func showPlan(plan *proto.PlacementPlan) string {
	text := strings.TrimSpace(fmt.Sprint(plan.Nodes, " ", plan.Refusal))
	for _, v := range plan.Verdicts {
		mark := "-"
		if v.Chosen {
			mark = "+"
		}
		text += fmt.Sprintf("\n%s %s %s", mark, v.Node, v.Reason)
	}
	return text
}

func showMoves(moves []Move) string {
	if len(moves) == 0 {
		return "no moves"
	}
	var lines []string
	for _, m := range moves {
		lines = append(lines, fmt.Sprintf("stream %d: %s to %s", m.Stream, m.From, m.To))
	}
	return strings.Join(lines, "\n")
}

type arguments struct {
	request   Request
	on, avoid []proto.NodeID
	count     int
}

func parseArguments(text string) arguments {
	a, c := arguments{count: 1}, proto.StreamConfig{Name: "s"}
	for word := range strings.FieldsSeq(text) {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "replicas":
			c.Replicas = number(value)
		case "tags":
			c.Tags = strings.Split(value, ",")
		case "exclude":
			c.ExcludedTags = strings.Split(value, ",")
		case "spread":
			c.SpreadBy = value
		case "cluster":
			c.Cluster = value
		case "on":
			a.on = nodeIDs(value)
		case "avoid":
			a.avoid = nodeIDs(value)
		case "count":
			a.count = number(value)
		default:
			panic("unknown word " + word)
		}
	}
	if c.Replicas == 0 {
		c.Replicas = len(a.on)
	}
	a.request = RequestFor(&c)
	return a
}

func parseNodes(text string) (nodes []Node) {
	for description := range strings.SplitSeq(text, ";") {
		words := strings.Fields(description)
		n := Node{ID: proto.NodeID(words[0]), Name: words[0], Online: true, FreeBytes: 100_000 << 20}
		for _, word := range words[1:] {
			switch key, value, _ := strings.Cut(word, "="); key {
			case "down":
				n.Online = false
			case "draining":
				n.Draining = true
			case "tag":
				n.Tags = append(n.Tags, value)
			case "free":
				n.FreeBytes = uint64(number(value)) << 20
			case "holds":
				n.Replicas = number(value)
			case "leads":
				n.Leaderships = number(value)
			default:
				panic("unknown word " + word)
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func nodeIDs(list string) (ids []proto.NodeID) {
	for name := range strings.SplitSeq(list, ",") {
		ids = append(ids, proto.NodeID(name))
	}
	return ids
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err)
	}
	return n
}
