package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// operands are the words after a command's name in its usage line: STREAM is
// required, [STREAM] is optional, and NODE... may repeat.
type operands []string

func operandsOf(use string) operands { return strings.Fields(use)[1:] }

// at names the argument at a position, or returns "" if none may be there.
func (o operands) at(position int) string {
	if position >= len(o) {
		if len(o) == 0 || !strings.HasSuffix(o[len(o)-1], "...") {
			return ""
		}
		position = len(o) - 1
	}
	return strings.Trim(o[position], "[].")
}

func (o operands) check(cmd *cobra.Command, args []string) error {
	for i, arg := range args {
		switch name := o.at(i); {
		case name == "":
			return UsageError(cmd, fmt.Errorf("unexpected argument %q", arg))
		case arg == "" && name != "BODY":
			return UsageError(cmd, fmt.Errorf("%s is empty", name))
		}
	}
	required := slices.DeleteFunc(slices.Clone(o), func(word string) bool { return strings.HasPrefix(word, "[") })
	if len(args) < len(required) {
		return UsageError(cmd, fmt.Errorf("missing %s", required.at(len(args))))
	}
	return nil
}
