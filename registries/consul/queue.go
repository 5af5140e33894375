package consul

// priority orders the services that wait to be read.
type priority uint8

const (
	idle    priority = iota
	routine          // it may have changed
	urgent           // it has changed
)

// queue holds the services to read, each at most once.
type queue struct {
	// A service that was promoted stays in the routine line too, where it is skipped.
	lines [urgent + 1][]*tracked
}

func (q *queue) add(service *tracked, p priority) {
	if p <= service.due {
		return
	}
	service.due = p
	if !service.busy {
		q.lines[p] = append(q.lines[p], service)
	}
}

// take returns the next service, or nil. It is not given out again until done,
// so that an older reading never overtakes a newer one.
func (q *queue) take() *tracked {
	for p := urgent; p > idle; p-- {
		for len(q.lines[p]) > 0 {
			service := q.lines[p][0]
			q.lines[p] = q.lines[p][1:]
			if service.due == p && !service.busy {
				service.due, service.busy = idle, true
				return service
			}
		}
	}
	return nil
}

func (q *queue) done(service *tracked) {
	due := service.due
	service.due, service.busy = idle, false
	q.add(service, due)
}

func (q *queue) hasRoutine() bool { return len(q.lines[routine]) > 0 }
