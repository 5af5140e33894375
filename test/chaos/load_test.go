//go:build chaos

package chaos

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	suffix = ".default.waypost"
	// pace bounds each of the four load loops, leaving the cores to the registries.
	pace = 4 * time.Millisecond
)

// askDNS gives a service's addresses; any denial or SERVFAIL gives none.
func askDNS(server, service string) ([]string, error) {
	reply, _, err := (&dns.Client{Timeout: time.Second}).Exchange(new(dns.Msg).SetQuestion(service+suffix+".", dns.TypeA), server)
	if err != nil {
		return nil, err
	}
	var ips []string
	for _, record := range reply.Answer {
		ips = append(ips, record.(*dns.A).A.String())
	}
	slices.Sort(ips)
	return ips, nil
}

// load asks about random services until ctx ends. Only the replica that gets killed may leave a question unanswered.
func (r *run) load(ctx context.Context, via string, mortal bool, ask func(service string) (served []string, answered bool)) {
	for ctx.Err() == nil {
		service, asked := r.services[rand.IntN(len(r.services))], time.Now()
		switch served, answered := ask(service); {
		case answered:
			r.ledger.judge(via, service, asked, served, via == "DNS")
		case mortal:
			r.ledger.count("unanswered by the replica that is killed: " + via)
		default:
			r.ledger.mu.Lock()
			r.ledger.wrong("wrong: unanswered", "%s for %s", via, service)
			r.ledger.mu.Unlock()
		}
		time.Sleep(pace)
	}
}

func throughDNS(server string) func(string) ([]string, bool) {
	return func(service string) ([]string, bool) {
		ips, err := askDNS(server, service)
		if err != nil {
			// As a resolver would.
			ips, err = askDNS(server, service)
		}
		return ips, err == nil
	}
}

// throughEnvoy gives the backend that answered, or none if the picker refused.
// Any other reply is Envoy's own, for want of a picker.
func throughEnvoy(url string) func(string) ([]string, bool) {
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{}}
	return func(service string) ([]string, bool) {
		request, _ := http.NewRequest(http.MethodGet, url, nil)
		request.Host = service + suffix
		response, err := client.Do(request)
		if err != nil {
			return nil, false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if response.StatusCode == http.StatusOK {
			return []string{response.Header.Get("X-Backend")}, true
		}
		return nil, response.StatusCode == http.StatusNotFound || strings.Contains(string(body), "service")
	}
}
