package testcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
)

// request and reply are lines of JSON on the fixture's stdin and stdout.
// Wire.java mirrors them. Replies come in any order.
type request struct {
	ID        int
	Op        string
	Table     string
	Key       []byte
	Rows      [][]byte
	Cells     []Cell
	Schema    Table
	Scan      Scan
	Fill      Rows
	Timestamp int64
}

type reply struct {
	ID     int
	Error  string
	Result json.RawMessage
}

// pipe is the connection to the fixture's JVM.
type pipe struct {
	sendMu   sync.Mutex // apart from mu, so that a full pipe never blocks replies
	requests *os.File

	mu      sync.Mutex
	process *process
	waiting map[int]chan reply
	lastID  int
	broken  error
}

func (f *Fixture) do(req request) error {
	_, err := call[struct{}](f, req)
	return err
}

func call[T any](f *Fixture, req request) (T, error) {
	var result T
	data, err := f.exchange(req)
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	if err != nil {
		return result, fmt.Errorf("fixture: %s %s on %s: %w", req.Op, req.Table, f.cluster.Key, err)
	}
	return result, nil
}

func (f *Fixture) exchange(req request) (json.RawMessage, error) {
	answer := make(chan reply, 1)
	var err error
	if req.ID, err = f.register(answer); err != nil {
		return nil, err
	}
	f.sendMu.Lock()
	err = json.NewEncoder(f.requests).Encode(req)
	f.sendMu.Unlock()
	if err != nil {
		return nil, f.process.failure(err)
	}
	r := <-answer
	if r.Error != "" {
		return nil, errors.New(r.Error)
	}
	return r.Result, nil
}

// register returns an ID whose reply will go to answer.
func (f *Fixture) register(answer chan reply) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.process == nil && f.broken == nil {
		f.broken = f.start()
	}
	if f.broken != nil {
		return 0, f.broken
	}
	f.lastID++
	f.waiting[f.lastID] = answer
	return f.lastID, nil
}

func (f *Fixture) start() error {
	stdin, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = stdin.Close() }() // the child has its own copy
	replies, stdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, requests.Close())
	}
	defer func() { _ = stdout.Close() }()
	cmd := f.cluster.jvm.command(context.Background(), []string{"-Xmx2g", "-Xms64m", "-XX:+UseSerialGC"}, "Fixture")
	cmd.Stdin, cmd.Stdout = stdin, stdout
	if f.process, err = startProcess(cmd, f.cluster.logDir(), "Fixture"); err != nil {
		return errors.Join(err, requests.Close(), replies.Close())
	}
	f.requests, f.waiting = requests, map[int]chan reply{}
	go f.receive(replies)
	return nil
}

// receive hands out replies. When they end, it fails all present and future calls.
func (p *pipe) receive(replies *os.File) {
	decoder := json.NewDecoder(replies)
	for {
		var r reply
		err := decoder.Decode(&r)
		p.mu.Lock()
		if err != nil {
			err = errors.Join(err, replies.Close(), p.requests.Close())
			p.broken = p.process.failure(fmt.Errorf("the JVM has ended: %w", err))
			for _, answer := range p.waiting {
				answer <- reply{Error: p.broken.Error()}
			}
			p.mu.Unlock()
			return
		}
		p.waiting[r.ID] <- r
		delete(p.waiting, r.ID)
		p.mu.Unlock()
	}
}

func (p *pipe) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.broken = errStopped
	if p.process != nil {
		p.process.kill()
	}
}
