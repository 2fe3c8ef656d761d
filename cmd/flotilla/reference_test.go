package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/tests/reference"
)

func TestReferenceOfCommands(t *testing.T) {
	root := newRootCommand(nil)
	common := root.Flags()
	settings := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(settings)

	var index, sections strings.Builder
	for _, group := range append(root.Groups(), &cobra.Group{Title: "Others:"}) {
		rows := [][]string{{strings.TrimSuffix(group.Title, ":"), "Purpose", "Verbs"}}
		for _, noun := range root.Commands() {
			if noun.GroupID != group.ID {
				continue
			}
			var verbs []string
			for _, verb := range noun.Commands() {
				verbs = append(verbs, link(verb))
			}
			rows = append(rows, []string{link(noun), reference.Prose(noun.Short), strings.Join(verbs, ", ")})
			walk(noun, func(cmd *cobra.Command) { sections.WriteString(section(cmd, common, settings)) })
		}
		index.WriteString(reference.Table(rows) + "\n")
	}
	reference.Check(t, "docs/commands.md", "index", index.String())
	reference.Check(t, "docs/commands.md", "common flags", flagTable(common, func(*pflag.Flag) bool { return false }))
	reference.Check(t, "docs/commands.md", "commands", sections.String())
}

func link(cmd *cobra.Command) string {
	return fmt.Sprintf("[`%s`](#%s)", cmd.Name(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"))
}

// section describes a command, without the common flags and the settings, which have tables of their own.
func section(cmd *cobra.Command, common, settings *pflag.FlagSet) string {
	heading := "##"
	if cmd.Parent().HasParent() {
		heading = "###"
	}
	blocks := []string{heading + " " + cmd.CommandPath()}
	if !cmd.HasSubCommands() {
		blocks = append(blocks, "`"+cmd.Parent().CommandPath()+" "+cmd.Use+"`"+aliases(cmd))
	} else if len(cmd.Aliases) > 0 {
		blocks = append(blocks, "`"+cmd.CommandPath()+"`"+aliases(cmd))
	}
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if strings.HasPrefix(paragraph, " ") {
			blocks = append(blocks, "```text\n"+unindent(paragraph)+"\n```")
		} else {
			blocks = append(blocks, reference.Prose(paragraph))
		}
	}
	if cmd.HasSubCommands() {
		return strings.Join(blocks, "\n\n") + "\n\n"
	}
	takesSettings := cmd.Flags().Lookup("config") != nil
	if takesSettings {
		blocks = append(blocks, "It takes a flag for every [setting](configuration.md#settings), and:")
	}
	if table := flagTable(cmd.Flags(), func(flag *pflag.Flag) bool {
		return common.Lookup(flag.Name) == flag || takesSettings && flag.Name != "config" && settings.Lookup(flag.Name) != nil
	}); table != "" {
		blocks = append(blocks, strings.TrimSpace(table))
	}
	return strings.Join(append(blocks, "```sh\n"+unindent(cmd.Example)+"\n```"), "\n\n") + "\n\n"
}

func aliases(cmd *cobra.Command) string {
	if len(cmd.Aliases) == 0 {
		return ""
	}
	return " (also `" + strings.Join(cmd.Aliases, "`, `") + "`)"
}

var indent = regexp.MustCompile(`(?m)^  `)

func unindent(text string) string { return indent.ReplaceAllString(text, "") }

// flagTable is empty if every flag is hidden or skipped.
func flagTable(flags *pflag.FlagSet, skip func(*pflag.Flag) bool) string {
	rows := [][]string{{"Flag", "Default", "Meaning"}}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || skip(flag) {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		name := "`" + strings.TrimSpace("--"+flag.Name+" "+value) + "`"
		if flag.Shorthand != "" {
			name = "`-" + flag.Shorthand + "`, " + name
		}
		meaning, fallback := reference.Default(usage)
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			fallback = "`" + flag.DefValue + "`"
		}
		rows = append(rows, []string{name, fallback, meaning})
	})
	if len(rows) == 1 {
		return ""
	}
	return reference.Table(rows)
}
