package settings

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/flotillamq/flotilla/api/sqs/wire"
)

const (
	// maxPolicyBytes matters because every node holds every queue's attributes.
	maxPolicyBytes = 20 << 10
	maxActions     = 7
)

func readPolicy(text string, into any) bool {
	return len(text) <= maxPolicyBytes && wire.IsText(text) && json.Unmarshal([]byte(text), into) == nil
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // it is made of what JSON can hold
	return string(text)
}

// sameJSON disregards spacing, and the order of keys.
func sameJSON(a, b string) bool {
	var x, y map[string]any
	return readPolicy(a, &x) && readPolicy(b, &y) && reflect.DeepEqual(x, y)
}

func setAccessPolicy(q *Queue, name, value string) error {
	var policy map[string]any
	if value != "" && (!readPolicy(value, &policy) || policy == nil) {
		return badValue(name, "It must be a JSON object of at most %d bytes", maxPolicyBytes)
	}
	q.keep(name, value)
	return nil
}

// AddPermission writes a statement into the queue's policy, which nothing enforces.
func (q *Queue) AddPermission(label string, accounts, actions []string) error {
	policy, statements := q.statements()
	notIdentifier := func(text string) bool { return text != "*" && !IsIdentifier(text) }
	switch {
	case label == "":
		return wire.Missing("Label")
	case len(accounts) == 0:
		return wire.Missing("AWSAccountIds")
	case len(actions) == 0:
		return wire.Missing("Actions")
	case !IsIdentifier(label):
		return wire.Invalid("Label", label, IdentifierRule)
	case slices.ContainsFunc(accounts, notIdentifier):
		return wire.Invalid("AWSAccountIds", accounts, "Each must be the id of an account")
	case slices.ContainsFunc(actions, notIdentifier):
		return wire.Invalid("Actions", actions, "Each must be the name of an action, or *")
	case len(actions) > maxActions:
		return wire.OverLimit.Errorf("%d Actions were found, maximum allowed is %d.", len(actions), maxActions)
	case slices.ContainsFunc(statements, labelled(label)):
		return wire.Invalid("Label", label, "Already exists")
	}
	policy["Statement"] = append(statements, map[string]any{
		"Sid": label, "Effect": "Allow", "Resource": q.Owner.ARN(q.Name),
		"Principal": map[string]any{"AWS": oneOrMany("arn:aws:iam::", accounts, ":root")},
		"Action":    oneOrMany("SQS:", actions, ""),
	})
	return setAccessPolicy(q, accessPolicy, toJSON(policy))
}

// RemovePermission takes the policy away with its last statement.
func (q *Queue) RemovePermission(label string) error {
	policy, statements := q.statements()
	switch i := slices.IndexFunc(statements, labelled(label)); {
	case label == "":
		return wire.Missing("Label")
	case i < 0:
		return wire.Invalid("Label", label, "can't find label on existing policy")
	case len(statements) == 1:
		q.keep(accessPolicy, "")
		return nil
	default:
		policy["Statement"] = slices.Delete(statements, i, i+1)
		return setAccessPolicy(q, accessPolicy, toJSON(policy))
	}
}

// statements returns a new policy for a queue that has none.
func (q *Queue) statements() (policy map[string]any, statements []any) {
	if !readPolicy(q.Lease.Attributes[accessPolicy], &policy) || policy == nil {
		policy = map[string]any{"Version": "2008-10-17", "Id": q.Owner.ARN(q.Name) + "/SQSDefaultPolicy"}
	}
	if only, ok := policy["Statement"].(map[string]any); ok {
		return policy, []any{only}
	}
	statements, _ = policy["Statement"].([]any)
	return policy, statements
}

func labelled(label string) func(statement any) bool {
	return func(statement any) bool {
		fields, _ := statement.(map[string]any)
		return fields["Sid"] == label
	}
}

// oneOrMany gives a list of one as its member, as policies do.
func oneOrMany(prefix string, members []string, suffix string) any {
	var list []string
	for _, member := range members {
		list = append(list, prefix+member+suffix)
	}
	if len(list) == 1 {
		return list[0]
	}
	return list
}
