package queue

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/melon"
)

func (r *rig) wantTenants(want string) {
	r.t.Helper()
	synctest.Wait()
	var tenants []string
	for _, s := range r.sessions {
		tenants = append(tenants, s.who.Tenant)
	}
	if got := strings.Join(tenants, " "); got != want {
		r.t.Fatalf("the sessions are of %q, want %q", got, want)
	}
}

func TestHeartbeatsDoNotKeepAStranger(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.guests = false
		stranger, holder := r.dial(), r.dial()
		time.Sleep(loginTimeout - time.Second)
		stranger.Call("HEARTBEAT", nil)
		holder.Must("AUTH", fields{"password": "secret"})
		stranger.Failed(0, "no login within")
		stranger.AwaitEnd()
		time.Sleep(5 * time.Second)
		r.wantTenants("holder")
	})
}

func TestAGuestGivesWayToALogin(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.quota = 1
		first := r.dial().Hello()
		first.Must("AUTH", as("a")) // the guests' own tenant
		second, third := r.dial().Hello(), r.dial().Hello()
		wantJSON(t, second.Call("PUBLISH", melon.Message("q", "x")).Fields, `{"code":"over_quota","message":"the tenant has reached its quota of 1 connections"}`)
		second.Must("AUTH", as("b"))
		r.wantTenants("a b")
		if n := r.server.config.Metrics.Of(r.sessions[0]).Summary(nil)["counter.connections_opened"]; n != 1 {
			t.Errorf("the first tenant counts %v connections", n)
		}

		first.Close()
		r.wantTenants("b")
		third.Publish("q", "x")
		third.Push("NODES")
		if r.wantTenants("b a"); r.tentative != 3 {
			t.Errorf("%d logins were tentative, want each connection's first", r.tentative)
		}
	})
}

func TestWhatFollowsAFailedLoginIsNotAGuests(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		c := r.dial()
		login, publish := c.Send("AUTH", fields{"username": "b", "password": "wrong"}), c.Send("PUBLISH", melon.Message("q", "x"))
		c.Failed(login, "Invalid credentials")
		c.Failed(publish, "Authentication required")
		r.wantCalls()
		r.wantTenants("")
	})
}

func TestAConnectionStaysWhoItWas(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.quota = 1
		user := r.dial()
		user.Must("AUTH", as("b"))
		user.Must("AUTH", as("b"))
		user.Refused("AUTH", as("c"), "open a new one")
		user.Refused("AUTH", fields{"username": "b", "password": "wrong"}, "Invalid credentials")
		user.Publish("q", "still b's")

		guest := r.dial()
		guest.Subscribe("q")
		guest.Refused("AUTH", as("c"), "open a new one")
		guest.Refused("AUTH", as("a"), "open a new one")
		r.wantTenants("b a")
	})
}

func TestARevokedClientGetsItsAnswersAndTheReason(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		c := r.dial()
		c.Subscribe("q")
		owed := c.Send("PUBLISH", melon.Message("full", "x"))
		synctest.Wait()
		r.sessions[0].revoke(proto.Errorf(proto.CodeRevoked, "no longer valid"))
		synctest.Wait()
		r.deliver(1, 1)
		close(r.gate)
		c.Confirmed("PUBLISH", owed)
		wantJSON(t, c.Failed(0, "").Fields, `{"code":"revoked","message":"no longer valid"}`)
		c.AwaitEnd()
		if r.wantTenants(""); len(c.Deliveries()) > 0 {
			t.Error("a message was delivered after the revocation")
		}
	})
}

func TestOverItsRatesAClientIsToldOrSlowed(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		const debt = 2 * time.Second
		r.debt = debt
		c, first := r.dial().Hello(), melon.Message("q", "1", fields{"messageId": "0a1b2c3d-0000-4000-8000-00000000000f"})
		wantJSON(t, c.Call("PUBLISH", first).Fields, `{"code":"throttled","message":"too fast","retryAfterMs":2000}`)
		time.Sleep(debt)
		c.Refused("PUBLISH", melon.Message("q", "2"), "must not overtake")
		c.Must("PUBLISH", first)
		c.Publish("q", "2")
		r.wantCalls("send 1", "send 2")

		r.debt = debt
		began := time.Now()
		if r.dial().Subscribe("q"); time.Since(began) != debt {
			t.Errorf("a plain client's subscription took %v", time.Since(began))
		}
	})
}

func TestTagsTellNothingOfOtherConnections(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		c := r.dial()
		c.Subscribe("q")
		r.deliver(1, 1)
		r.dial().Subscribe("q")
		r.deliver(5, 1)
		r.sinks = r.sinks[:1]
		r.deliver(1, 1)
		if first, next := c.Next().Int("deliveryTag"), c.Next().Int("deliveryTag"); next != first+1 {
			t.Errorf("the tag after %d is %d", first, next)
		}
	})
}

func TestATenantThatIsHeldUpLeavesRoomForOthers(t *testing.T) {
	runRig(t, Config{MaxMemory: 64 << 20}, func(t *testing.T, r *rig) {
		for range 12 {
			go flood(r.pipe(), "full", 1<<20)
		}
		synctest.Wait()
		other := r.dial()
		other.Must("AUTH", as("b"))
		other.Publish("q", strings.Repeat("x", 1<<20))
	})
}

func TestTheTenantThatOwesMostLosesItsReadersFirst(t *testing.T) {
	runRig(t, Config{MaxMemory: 8 << 20}, func(t *testing.T, r *rig) { // a backlog of 1 MiB
		stuck := func(user string, messages int) {
			frames := append(melon.Encode("AUTH", 1, as(user)), melon.Encode("CONSUMESUBSCRIBE", 2, fields{"queue": "q"})...)
			if _, err := r.pipe().Write(frames); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			r.deliver(messages, 100<<10)
		}
		stuck("b", 4)
		for range 3 {
			stuck("c", 3)
		}
		time.Sleep(3 * backlogPatience)
		r.wantTenants("b c c")
	})
}
