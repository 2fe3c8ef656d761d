package queue

import (
	"bytes"
	"crypto/tls"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/tests/melon"
)

func as(user string) fields { return fields{"username": user, "password": "secret"} }

func wantJSON(t *testing.T, got fields, want string) {
	t.Helper()
	if got.JSON() != want {
		t.Errorf("got %s, want %s", got.JSON(), want)
	}
}

func TestOnlyHeartbeatsPassBeforeALogin(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.guests = false
		c, large := r.dial().Hello(), strings.Repeat("x", 1<<16)
		for kind, command := range commands {
			if !command.public {
				c.Refused(string(kind), melon.Message("q", "x"), "Authentication required")
			}
		}
		c = r.dial()
		c.Refused("PUBLISH", melon.Message("q", large), "Authentication required")
		if beat := c.Call("HEARTBEAT", nil); beat.Type != "HEARTBEAT" {
			t.Errorf("got %v", beat)
		}
		c.Refused("AUTH", fields{"username": "a"}, "required")
		c.Refused("AUTH", as("busy"), "try again")
		wantJSON(t, c.Call("AUTH", fields{"username": "a", "password": "b"}).Fields, `{"code":null,"message":"Invalid credentials","success":false}`)
		c.Refused("PUBLISH", melon.Message("q", "x"), "Authentication required")
		r.wantCalls()

		login := c.Send("AUTH", as("a"))
		publish := c.Send("PUBLISH", melon.Message("q", large))
		c.Confirmed("AUTH", login)
		c.Confirmed("PUBLISH", publish)
	})
}

func TestLoginsThatWereReadDoNotHoldUpAShutdown(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.guests, r.loginTime = false, time.Second
		r.dial().Write(bytes.Repeat(melon.Encode("AUTH", 1, fields{"username": "a", "password": "b"}), 100))
		synctest.Wait()
		stopped := time.Now()
		r.stop()
		if <-r.served; time.Since(stopped) > 5*time.Second {
			t.Errorf("the server ran for another %v", time.Since(stopped))
		}
	})
}

func TestAStrangerGetsNoneOfTheSharedMemory(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.guests = false
		go flood(r.pipe(), "q", 16<<10)
		synctest.Wait()
		if !r.intakeIsFree() {
			t.Fatal("a client that has not logged in holds some of the pool")
		}
	})
}

func TestTheNodesAreToldOnlyAfterALogin(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.guests = false
		c := r.dial()
		wantJSON(t, c.Must("HELLO", fields{"version": 1}).Fields,
			`{"authRequired":true,"idleTimeoutMs":30000,"maxMessageSize":1048576,"node":"self","nodes":[],"success":true,"version":1}`)
		r.server.LameDuck()
		login := c.Must("AUTH", as("a"))
		nodes := c.Push("NODES")
		wantJSON(t, nodes.Fields, `{"nodes":[{"address":"self:5672","leaving":true,"name":"self","online":true}]}`)
		if nodes.Arrival < login.Arrival {
			t.Errorf("got %v before the login", nodes)
		}
	})
}

func TestATLSHandshakeHasItsOwnLimit(t *testing.T) {
	runRig(t, Config{TLS: &tls.Config{}, IdleTimeout: time.Hour}, func(t *testing.T, r *rig) {
		r.dial()
		time.Sleep(handshakeTimeout - time.Second)
		r.wantConnections(1)
		time.Sleep(2 * time.Second)
		r.wantConnections(0)
	})
}

func TestALameDuckLetsClientsMoveAndAnswersThem(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		plain, moving := r.dial(), r.dial().Hello()
		owed := plain.Send("PUBLISH", melon.Message("slow", "1"))
		r.server.LameDuck()
		moving.Push("NODES")
		r.stop()
		time.Sleep(time.Second)
		close(r.gate)
		plain.Confirmed("PUBLISH", owed)
		plain.AwaitEnd()

		time.Sleep(moveGrace - 2*time.Second)
		moving.Publish("q", "2")
		time.Sleep(time.Second)
		r.wantConnections(0)
		<-r.served
	})
}
