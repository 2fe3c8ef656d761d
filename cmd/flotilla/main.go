// Command flotilla is a clustered message broker. Run "flotilla help" for its
// commands.
package main

import (
	"os"

	"github.com/flotillamq/flotilla/internal/node"
)

func main() {
	os.Exit(execute(newRootCommand(node.Run)))
}
