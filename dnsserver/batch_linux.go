package dnsserver

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// batchSize makes the system calls' own cost negligible, while the first
// query of a batch still waits only about 0.1 ms for the last.
const batchSize = 32

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	unix.Msghdr
	size uint32
}

// slot holds one query and its reply.
type slot struct {
	in, out unix.Iovec
	client  unix.RawSockaddrInet6 // or the shorter IPv4 form
	control struct {
		unix.Cmsghdr
		info [24]byte // in_pktinfo or in6_pktinfo, padded
	}
	query, reply [maxUDPSize]byte
}

// batch moves many datagrams with each system call.
type batch struct {
	queries, replies [batchSize]mmsghdr
	slots            [batchSize]slot
	pending          int // replies not yet sent
	controlSize      int
	busy             bool // the last batch was full
}

func newBatch(wildcard bool) *batch {
	b := new(batch)
	if wildcard {
		b.controlSize = int(unsafe.Sizeof(b.slots[0].control))
	}
	for i := range b.slots {
		s, header := &b.slots[i], &b.queries[i]
		s.in.Base, s.out.Base = &s.query[0], &s.reply[0]
		s.in.SetLen(len(s.query))
		header.Name, header.Iov, header.Iovlen = (*byte)(unsafe.Pointer(&s.client)), &s.in, 1
		if wildcard {
			header.Control = (*byte)(unsafe.Pointer(&s.control))
		}
		b.rearm(i)
	}
	return b
}

// rearm restores the sizes that the kernel overwrites.
func (b *batch) rearm(i int) {
	b.queries[i].Namelen = unix.SizeofSockaddrInet6
	b.queries[i].SetControllen(b.controlSize)
}

// receive waits for a query, and takes those behind it too. After a full batch
// more are likely there, so it first tries without telling the scheduler, which
// would take a long call for a blocked one and move work to another thread.
func (b *batch) receive(fd int) (int, unix.Errno) {
	n, errno := uintptr(0), unix.EAGAIN
	if b.busy {
		n, _, errno = unix.RawSyscall6(unix.SYS_RECVMMSG,
			uintptr(fd), uintptr(unsafe.Pointer(&b.queries)), batchSize, unix.MSG_DONTWAIT, 0, 0)
	}
	if errno == unix.EAGAIN {
		n, _, errno = unix.Syscall6(unix.SYS_RECVMMSG,
			uintptr(fd), uintptr(unsafe.Pointer(&b.queries)), batchSize, unix.MSG_WAITFORONE, 0, 0)
	}
	b.busy = n == batchSize
	return int(n), errno
}

func (b *batch) query(i int) (message []byte, client netip.Addr) {
	s := &b.slots[i]
	message = s.query[:b.queries[i].size]
	if s.client.Family == unix.AF_INET {
		return message, netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(&s.client)).Addr)
	}
	return message, netip.AddrFrom16(s.client.Addr)
}

// reply queues the bytes at the start of a slot's reply buffer, if there are any.
func (b *batch) reply(i int, message []byte) {
	if s := &b.slots[i]; len(message) > 0 {
		s.out.SetLen(len(message))
		b.replies[b.pending] = b.queries[i]
		b.replies[b.pending].Iov = &s.out
		b.pending++
		// Sent back, the destination becomes the source. The routing table picks the interface.
		switch s.control.Level {
		case unix.IPPROTO_IP:
			(*unix.Inet4Pktinfo)(unsafe.Pointer(&s.control.info)).Ifindex = 0
		case unix.IPPROTO_IPV6:
			(*unix.Inet6Pktinfo)(unsafe.Pointer(&s.control.info)).Ifindex = 0
		}
	}
	b.rearm(i)
}

// send never waits, so it can skip the scheduler, and one client that cannot
// be reached holds no other up. It returns the number of replies lost.
func (b *batch) send(fd int) (failed int) {
	for sent := 0; sent < b.pending; {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDMMSG,
			uintptr(fd), uintptr(unsafe.Pointer(&b.replies[sent])), uintptr(b.pending-sent), unix.MSG_DONTWAIT, 0, 0)
		if errno != 0 {
			n = 1
			failed++
		}
		sent += int(n)
	}
	b.pending = 0
	return failed
}
