package zookeeper

import (
	"errors"
	"fmt"
	"slices"
)

// The paths here are within the chroot, and each read that succeeds leaves a watch.

// This many folders are read at once, and this many nodes of each. A server
// stops reading its connections at 1,000 requests in flight.
const folderReaders, nodesAtOnce = 16, 16

// read fails unless each node could be read, is missing or is refused.
func (z *session) read(op opcode, paths ...string) ([]reply, error) {
	whole := make([]string, len(paths))
	for i, path := range paths {
		whole[i] = z.chroot + path
	}
	replies, err := z.ask(op, whole...)
	for i, r := range replies {
		if r.err == nil || errors.Is(r.err, errNoNode) {
			continue
		}
		if replies[i].err = fmt.Errorf("read %q: %w", whole[i], r.err); !refused(r.err) {
			return nil, replies[i].err
		}
	}
	return replies, err
}

func (z *session) readOne(op opcode, path string) (reply, error) {
	replies, err := z.read(op, path)
	if err != nil {
		return reply{}, err
	}
	return replies[0], replies[0].err
}

// eachData reads any number of nodes, and visits them in order until a visit fails.
func (z *session) eachData(paths []string, visit func(i int, node reply) error) error {
	visited := 0
	for some := range slices.Chunk(paths, nodesAtOnce) {
		replies, err := z.read(opGetData, some...)
		if err != nil {
			return err
		}
		for _, node := range replies {
			if err := visit(visited, node); err != nil {
				return err
			}
			visited++
		}
	}
	return nil
}

// exists leaves a watch on a missing node too.
func (z *session) exists(path string) (bool, error) {
	_, err := z.readOne(opExists, path)
	if errors.Is(err, errNoNode) {
		return false, nil
	}
	return err == nil, err
}

// readOrAwait reads nodes that may be missing. Such a node reads as empty, and is watched until it appears.
func (z *session) readOrAwait(op opcode, paths ...string) ([]reply, error) {
	replies, err := z.read(op, paths...)
	if err != nil {
		return nil, err
	}
	for i, path := range paths {
		for err = replies[i].err; errors.Is(err, errNoNode); {
			var appeared bool
			if appeared, err = z.exists(path); appeared {
				replies[i], err = z.readOne(op, path)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return replies, nil
}

// childrenOrAwait is readOrAwait for one list.
func (z *session) childrenOrAwait(path string) ([]string, error) {
	replies, err := z.readOrAwait(opChildren, path)
	if err != nil {
		return nil, err
	}
	return replies[0].children, nil
}
