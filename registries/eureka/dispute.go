package eureka

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"waypost/registries"
)

// maxDisputes bounds the single reads of one poll. Past it the delta stands until the next.
const maxDisputes = 64

// change identifies one entry of a delta, which repeats it for minutes.
type change struct {
	app     string
	id      uint64
	updated int64
	deleted bool
}

func changeOf(app string, i instance) change { return change{app, i.id, i.updated, i.deleted} }

// dropDisproved takes out of a delta the changes that are known to be out of date.
func (m *mirror) dropDisproved(delta apps) {
	if len(m.disproved) == 0 {
		return
	}
	repeated := map[change]bool{}
	for app, changes := range delta {
		delta[app] = slices.DeleteFunc(slices.Clone(changes), func(i instance) bool {
			c := changeOf(app, i)
			if m.disproved[c] {
				repeated[c] = true
			}
			return repeated[c]
		})
	}
	m.disproved = repeated
}

// reconcile joins a full fetch and a delta. Eureka caches the two apart, so either
// may be the older; where they differ on whether an instance exists, the read of
// a single instance, which is never cached, decides.
func (m *mirror) reconcile(ctx context.Context, full apps, changed reply) (apps, error) {
	delta := changed.apps
	joined, disputes := full.with(delta), 0
	for app, changes := range delta {
		for _, i := range changes {
			inFull := full.has(app, i)
			if inFull == joined.has(app, i) || disputes == maxDisputes {
				continue
			}
			disputes++
			exists, known, err := m.exists(ctx, app, changed.identities[i.id])
			if err != nil {
				return nil, fmt.Errorf("read one instance: %w", err)
			}
			if known && exists == inFull {
				m.disproved[changeOf(app, i)] = true
			}
		}
	}
	if disputes == 0 {
		return joined, nil
	}
	m.dropDisproved(delta)
	return full.with(delta), nil
}

func (a apps) has(app string, i instance) bool {
	_, found := slices.BinarySearchFunc(a[app], i, byID)
	return found
}

// exists knows nothing if the server turns the path down, as Tomcat does for an id
// with a slash. One such instance must not fail every poll.
func (m *mirror) exists(ctx context.Context, app, id string) (exists, known bool, err error) {
	err = m.get(ctx, "/apps/"+url.PathEscape(app)+"/"+url.PathEscape(id), func(*http.Response) error { return nil })
	if code := registries.StatusCode(err); code >= http.StatusBadRequest && code < http.StatusInternalServerError {
		return false, code == http.StatusNotFound, nil
	}
	return err == nil, err == nil, err
}
