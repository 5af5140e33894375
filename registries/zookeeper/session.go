package zookeeper

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"waypost/registries"
)

const (
	readBufferBytes = 64 << 10
	// gatherPause lets the replies of a load pile up. They come one by one, and each would cost a wake-up.
	gatherPause = 500 * time.Microsecond
	// goodbyePatience is short: the goodbye frees the server's watches at once, but is not worth a wait.
	goodbyePatience = 20 * time.Millisecond
)

// session is one connection, which is never resumed. It is safe for concurrent use.
type session struct {
	socket *timedSocket
	chroot string
	// ctx ends with the connection, and its cause says why.
	ctx   context.Context
	fail  context.CancelCauseFunc
	loops sync.WaitGroup

	// queued is given when unsent has grown, and changed when events has.
	queued, changed registries.Cue

	mu      sync.Mutex
	unsent  []byte
	lastXid int32
	// waiting is in the order of the requests, which is that of the replies.
	waiting []*batch
	events  map[string]struct{}
}

// batch is requests of one kind that were sent together.
type batch struct {
	op       opcode
	firstXid int32
	replies  []reply // full when it has reached its capacity
	done     chan struct{}
}

func (s *source) open(ctx context.Context, server registries.Server) (*session, error) {
	conn, err := s.dial(ctx, server)
	if err != nil {
		return nil, err
	}
	socket := &timedSocket{Conn: conn, timeout: s.timeout}
	if err := socket.shakeHands(ctx); err != nil {
		_ = socket.Close()
		return nil, describe(err)
	}
	z := &session{
		socket: socket, chroot: s.chroot, events: map[string]struct{}{},
		queued: make(registries.Cue, 1), changed: make(registries.Cue, 1),
	}
	z.ctx, z.fail = context.WithCancelCause(ctx)
	z.loops.Go(func() { z.fail(describe(z.send())) })
	z.loops.Go(func() {
		z.fail(describe(z.receive()))
		_ = socket.Close()
	})
	if err := z.greet(s.login); err != nil {
		z.close()
		return nil, err
	}
	return z, nil
}

func (s *source) dial(ctx context.Context, server registries.Server) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: s.timeout / 2}
	if server.Scheme != "https" {
		return dialer.DialContext(ctx, "tcp", server.Address())
	}
	config, err := s.tls.Load()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", server.Address())
}

func (z *session) greet(login registries.Login) error {
	if login.Username != "" {
		if _, err := z.askOne(opAuth, login.Username+":"+login.Password.Reveal()); err != nil {
			return fmt.Errorf("authenticate: %w", err)
		}
	}
	// A follower may lag behind what an earlier session saw.
	if _, err := z.askOne(opSync, "/"); err != nil {
		return fmt.Errorf("sync: %w", err)
	}
	return nil
}

func (z *session) close() {
	z.fail(context.Canceled)
	defer time.AfterFunc(goodbyePatience, func() { _ = z.socket.Close() }).Stop()
	z.loops.Wait()
}

// ask sends a request for each subject, of which there must be some. It fails only with the connection.
func (z *session) ask(op opcode, subjects ...string) ([]reply, error) {
	b := &batch{op: op, replies: make([]reply, 0, len(subjects)), done: make(chan struct{})}
	z.mu.Lock()
	if z.lastXid > 1<<30 { // so that ids never turn negative
		z.lastXid = 0
	}
	b.firstXid = z.lastXid + 1
	for _, subject := range subjects {
		z.lastXid++
		z.unsent = appendRequest(z.unsent, z.lastXid, op, subject)
	}
	z.waiting = append(z.waiting, b)
	z.mu.Unlock()
	z.queued.Give()
	select {
	case <-b.done:
		return b.replies, nil
	case <-z.ctx.Done():
		return nil, context.Cause(z.ctx)
	}
}

func (z *session) askOne(op opcode, subject string) (reply, error) {
	replies, err := z.ask(op, subject)
	if err != nil {
		return reply{}, err
	}
	return replies[0], replies[0].err
}

func (z *session) send() error {
	pings := time.NewTicker(z.socket.timeout / 3)
	defer pings.Stop()
	for messages := []byte(nil); ; messages = messages[:0] {
		select {
		case <-z.ctx.Done():
			_, err := z.socket.Write(appendRequest(nil, xidClose, opClose, ""))
			return err
		case <-pings.C:
			messages = appendRequest(messages, xidPing, opPing, "")
		case <-z.queued:
			runtime.Gosched() // other readers may have requests for the same system call
			z.mu.Lock()
			messages, z.unsent = z.unsent, messages
			z.mu.Unlock()
		}
		if _, err := z.socket.Write(messages); err != nil {
			return err
		}
	}
}

func (z *session) receive() error {
	buffered := bufio.NewReaderSize(z.socket, readBufferBytes)
	for {
		if buffered.Buffered() == 0 && z.loading() {
			time.Sleep(gatherPause)
		}
		m, err := readMessage(buffered, maxReplyBytes)
		if err == nil {
			err = z.deliver(m)
		}
		if err != nil {
			return err
		}
	}
}

// loading reports whether most readers are waiting, as they do only when many folders are read at once.
func (z *session) loading() bool {
	z.mu.Lock()
	defer z.mu.Unlock()
	return len(z.waiting) > folderReaders/2
}

func (z *session) deliver(m message) error {
	z.mu.Lock()
	defer z.mu.Unlock()
	var awaited opcode
	if len(z.waiting) > 0 {
		awaited = z.waiting[0].op
	}
	r, err := parseReply(m, awaited)
	switch {
	case err != nil || r.xid == xidPing:
		return err
	case r.xid == xidEvent:
		z.events[strings.TrimPrefix(string(r.data), z.chroot)] = struct{}{}
		z.changed.Give()
		return nil
	case len(z.waiting) == 0 || r.xid != z.waiting[0].firstXid+int32(len(z.waiting[0].replies)):
		return errNotZooKeeper
	}
	b := z.waiting[0]
	if b.replies = append(b.replies, r); len(b.replies) == cap(b.replies) {
		z.waiting = slices.Delete(z.waiting, 0, 1)
		close(b.done)
	}
	return nil
}

// takeEvents returns the paths, within the chroot, whose watches have fired since the last call.
func (z *session) takeEvents() map[string]struct{} {
	z.mu.Lock()
	defer z.mu.Unlock()
	events := z.events
	z.events = map[string]struct{}{}
	return events
}

// timedSocket gives up on a server that has left a ping unanswered for a third of the session's timeout.
type timedSocket struct {
	net.Conn
	timeout time.Duration
}

func (s *timedSocket) Read(buffer []byte) (int, error) {
	if err := s.SetReadDeadline(time.Now().Add(s.timeout * 2 / 3)); err != nil {
		return 0, err
	}
	return s.Conn.Read(buffer)
}

// shakeHands opens a session, and adopts the timeout that the server grants.
func (s *timedSocket) shakeHands(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	if _, err := s.Write(hello(s.timeout)); err != nil {
		return err
	}
	welcome, err := readMessage(s, maxWelcomeBytes)
	if errors.Is(err, errOverLimit) {
		return errNotZooKeeper
	} else if err != nil {
		return err
	}
	welcome.number() // the protocol's version
	if s.timeout = time.Duration(welcome.number()) * time.Millisecond; s.timeout <= 0 {
		return cmp.Or(welcome.err, errExpired)
	}
	return nil
}

func describe(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errors.New("timeout: the server has stopped answering")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the server closed the connection")
	default:
		return err
	}
}
