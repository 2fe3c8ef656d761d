package config

import "testing"

func TestSQSLeavesLoopbackWhenItRequiresSignatures(t *testing.T) {
	for _, env := range []string{"", withKey} {
		c := input{env: env, flags: "--sqs-addr 0.0.0.0:1 --sqs-require-auth"}.mustLoad(t)
		wantEqual(t, "sqs_addr", c.SQSAddr, "0.0.0.0:1")
	}
}
