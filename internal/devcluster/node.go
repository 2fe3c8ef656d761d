package devcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
)

const (
	stopTimeout  = 15 * time.Second
	probeTimeout = 2 * time.Second
	probeEvery   = 50 * time.Millisecond
	maxExcerpt   = 1024 // bytes quoted from a log or a reply
)

type node struct {
	name, logPath                                       string
	natsAddr, queueAddr, sqsAddr, httpAddr, clusterAddr string
	pid                                                 atomic.Int64
}

func (c *cluster) arguments(n *node) []string {
	var peers []string
	for _, peer := range c.nodes {
		peers = append(peers, peer.clusterAddr)
	}
	return []string{
		"serve", "--name", n.name, "--data-dir", filepath.Join(c.DataDir, n.name),
		"--nats-addr", n.natsAddr, "--http-addr", n.httpAddr, "--cluster-addr", n.clusterAddr,
		"--queue-addr", n.queueAddr, "--sqs-addr", n.sqsAddr,
		"--join", strings.Join(peers, ","), "--expect", strconv.Itoa(size), "--cluster-key-file", c.keyPath(),
	}
}

// environment drops the variables that describe some other node, and keeps the
// settings that three nodes can share.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return nodeVariable.MatchString(entry) && !sharedVariable.MatchString(entry) || listenerVariable.MatchString(entry)
	})
}

var (
	nodeVariable     = regexp.MustCompile(`^(FLOTILLA_|(?i:MelonMQ(__|:)|ASPNETCORE_))`)
	sharedVariable   = regexp.MustCompile(`^FLOTILLA_(LOG|NATS_MAX|QUEUE|SQS)_`)
	listenerVariable = regexp.MustCompile(`^FLOTILLA_(QUEUE|SQS)_ADDR=`)
)

// run is one life of the node's process, which ctx cuts short. It says how that ended.
func (n *node) run(ctx context.Context, program string, arguments []string, started func()) string {
	logFile, err := os.OpenFile(n.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err.Error()
	}
	defer logFile.Close()

	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(), logFile, logFile
	// In a group of its own, it hears of Ctrl-C only from us, so that we never
	// take its exit for a failure.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	cmd.WaitDelay = stopTimeout // and then SIGKILL
	cmd.Cancel = func() error {
		// The user may have frozen it.
		return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Process.Signal(syscall.SIGCONT))
	}

	// To the kernel, a child's parent is the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return err.Error()
	}
	n.pid.Store(int64(cmd.Process.Pid))
	started()
	_ = cmd.Wait() // the state says more than the error
	if cmd.ProcessState.ExitCode() == 1 {
		return lastLine(n.logPath) // where serve says why it gave up
	}
	return cmd.ProcessState.String()
}

func lastLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-maxExcerpt, io.SeekEnd) // in a shorter file this fails, and we read it all
	tail, err := io.ReadAll(file)
	if err != nil {
		return err.Error()
	}
	text := strings.TrimSpace(string(tail))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// awaitReady returns nil, or the last reason that the node gave before ctx ended.
func (n *node) awaitReady(ctx context.Context) error {
	client := &http.Client{Timeout: probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	for {
		err := n.probe(ctx, client)
		if err == nil || !wake.Sleep(ctx, probeEvery) {
			return err
		}
	}
}

func (n *node) probe(ctx context.Context, client *http.Client) error {
	if n.pid.Load() == 0 {
		return errors.New("it has no process yet")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.httpAddr+"/readyz", nil)
	if err != nil {
		return err
	}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(reply.Body, maxExcerpt)) // a part of it will do
	return fmt.Errorf("/readyz says %s", strings.TrimSpace(string(reason)))
}
