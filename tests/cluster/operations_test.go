package cluster

import (
	"fmt"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// These run one at a time, beside the payments test, which is mostly idle. As
// parallel tests of their own they could take every slot, and leave it for last.
func TestOperations(t *testing.T) {
	t.Parallel()
	t.Run("RollingRestart", testRollingRestart)
	t.Run("StepDown", testStepDown)
	t.Run("ReplaceEveryFounder", testReplaceEveryFounder)
	t.Run("OneToThreeToOne", testOneToThreeToOne)
	t.Run("KillDuringAMove", testKillDuringAMove)
	t.Run("DrainAndRebalance", testDrainAndRebalance)
	t.Run("DeadNodeIsRebuilt", testDeadNodeIsRebuilt)
	t.Run("WipedNodeReturns", testWipedNodeReturns)
	t.Run("UnsafeRemovals", testUnsafeRemovals)
	t.Run("BackupAndRestore", testBackupAndRestore)
}

func awaitNoStreamFiles(t *testing.T, n *harness.Node) {
	t.Helper()
	harness.Await(t, n.Name+" to delete its replicas", func() error {
		if dirs := streamDirs(t, n); len(dirs) > 0 {
			return fmt.Errorf("it has %v", dirs)
		}
		return nil
	})
}
