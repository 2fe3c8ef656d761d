package api_test

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// unguarded are the methods that look at this node's memory, are for a door's own messages, or
// fill in a list that a guarded method gave.
var unguarded = []string{
	"Broadcast", "Close", "Cluster", "DescribeDurables", "DescribeQueues", "Disclose", "Emit", "GCTally", "HasInterest", "HasSubscriber", "Identity",
	"Limits", "May", "Mirrors", "OnRevoked", "Prepare", "QueueLeader", "Revoked", "Route", "Self", "Stream", "StreamInfos", "Unroutable",
}

// A method that is added without a check fails here.
func TestEveryMethodOfASessionChecksIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.closed()
	r.service.SetAccess(proto.Access{Required: true})
	for method, call := range reflect.ValueOf(s).Methods() {
		if slices.Contains(unguarded, method.Name) {
			continue
		}
		outcome := make(chan any, 8)
		var args []reflect.Value
		for param := range call.Type().Ins() {
			args = append(args, argument(r.ctx, param, outcome))
		}
		for _, result := range call.Call(args) {
			if err, failed := result.Interface().(error); failed {
				outcome <- err
			}
		}
		if len(outcome) == 0 && method.Name != "Pull" { // which ends on another goroutine
			t.Errorf("%s refused nothing", method.Name)
		} else if got := <-outcome; codeIn(got) != proto.CodeRevoked {
			t.Errorf("%s gave %+v", method.Name, got)
		}
	}
}

// argument makes one that passes to outcome whatever it is told.
func argument(ctx context.Context, param reflect.Type, outcome chan any) reflect.Value {
	switch {
	case param == reflect.TypeFor[context.Context]():
		return reflect.ValueOf(ctx)
	case param == reflect.TypeFor[proto.PullSink]():
		return reflect.ValueOf(endSink(outcome))
	case param.Kind() == reflect.Pointer:
		return reflect.New(param.Elem())
	case param.Kind() == reflect.Func:
		return reflect.MakeFunc(param, func(told []reflect.Value) []reflect.Value {
			outcome <- told[0].Interface()
			return nil
		})
	}
	return reflect.Zero(param)
}

type endSink chan any

func (s endSink) Deliver(parcel *proto.Parcel, _ func()) { s <- parcel }
func (s endSink) End(end proto.PullEnd)                  { s <- end }

func codeIn(outcome any) proto.Code {
	if err, is := outcome.(error); is {
		return proto.CodeOf(err)
	}
	if v := reflect.ValueOf(outcome); v.Kind() == reflect.Struct {
		return proto.CodeOf(v.FieldByName("Err").Interface().(*proto.Error).Err())
	}
	return ""
}
