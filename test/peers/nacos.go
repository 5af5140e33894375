package peers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
)

// The account of a Nacos server started with Auth.
const (
	NacosUser     = "admin"
	NacosPassword = "admin"
)

// NacosGRPCOffset is how far above the HTTP port clients look for gRPC.
const NacosGRPCOffset = 1000

// NacosOptions are the settings of [StartNacos].
type NacosOptions struct {
	Auth      bool          // require a login as NacosUser
	TokenLife time.Duration // whole seconds; an hour by default
}

// Nacos is an r-nacos server.
type Nacos struct {
	*Process
	Port     int    // HTTP
	Addr     string // HTTP, as host:port
	GRPCAddr string

	api   api
	auth  bool
	token atomic.Value // string
}

// NacosInstance is one registration.
type NacosInstance struct {
	Namespace  string // "public" by default
	Group      string // "DEFAULT_GROUP" by default
	Cluster    string // "DEFAULT" by default
	Service    string
	IP         string
	Port       int
	Weight     float64 // 1 by default
	Disabled   bool
	Persistent bool
	Metadata   map[string]string
}

// StartNacos starts r-nacos. Instances registered over HTTP need no heartbeat,
// and the server never probes their addresses.
func StartNacos(t TB, o NacosOptions, options ...Option) *Nacos {
	t.Helper()
	port := freePorts(t, 0, NacosGRPCOffset)
	n := &Nacos{Port: port, Addr: loopback(port), GRPCAddr: loopback(port + NacosGRPCOffset), auth: o.Auth}
	n.api = newAPI("http://" + n.Addr + "/nacos")
	data := t.TempDir()
	n.Process = Start(t, Command{
		Args: []string{Binary(t, "rnacos")},
		Env: []string{
			"RUST_LOG=warn",
			"RNACOS_SDK_HOST=127.0.0.1",
			"RNACOS_HTTP_PORT=" + strconv.Itoa(port),
			"RNACOS_HTTP_CONSOLE_PORT=0",
			"RNACOS_DATA_DIR=" + data,
			"RNACOS_ENABLE_OPEN_API_AUTH=" + strconv.FormatBool(o.Auth),
			fmt.Sprintf("RNACOS_API_LOGIN_TIMEOUT=%.0f", cmp.Or(o.TokenLife, time.Hour).Seconds()),
			"RNACOS_API_LOGIN_ONE_MINUTE_LIMIT=1000000",
			"RNACOS_NAMING_HEALTH_TIMEOUT_SECOND=86400",
			"RNACOS_NAMING_INSTANCE_TIMEOUT_SECOND=172800",
			"RNACOS_NAMING_PERPETUAL_INSTANCE_PROBE_INTERVAL_SECOND=0",
		},
		DataDir: data,
		Ready: func(p *Process) error {
			// On a busy machine r-nacos can lose a race while it sets up a new store, and then never works.
			if Logged("panicked at")(p) == nil && Logged("raft index logs is empty")(p) == nil {
				p.Wipe(t)
				must(t, p.launch())
			}
			if _, err := n.call(http.MethodGet, "/v1/ns/service/list", url.Values{"pageNo": {"1"}, "pageSize": {"1"}}); err != nil {
				return err
			}
			return Listens(n.GRPCAddr)(p)
		},
	}, options...)
	return n
}

// Register adds or replaces an instance.
func (n *Nacos) Register(t TB, i NacosInstance) {
	t.Helper()
	n.Do(t, http.MethodPost, "/v1/ns/instance", i.parameters())
}

// Deregister removes an instance.
func (n *Nacos) Deregister(t TB, i NacosInstance) {
	t.Helper()
	n.Do(t, http.MethodDelete, "/v1/ns/instance", i.parameters())
}

// Do calls a path under /nacos, logged in if need be, and returns the reply.
func (n *Nacos) Do(t TB, method, path string, parameters url.Values) []byte {
	t.Helper()
	reply, err := n.call(method, path, parameters)
	must(t, err)
	return reply
}

// call logs in only once refused, because checking a password is slow.
func (n *Nacos) call(method, path string, parameters url.Values) ([]byte, error) {
	send := func() ([]byte, error) {
		token, _ := n.token.Load().(string)
		return n.api.call(method, path+"?"+parameters.Encode()+"&accessToken="+url.QueryEscape(token), url.Values{})
	}
	reply, err := send()
	if err == nil || !n.auth {
		return reply, err
	}
	if err := n.login(); err != nil {
		return nil, err
	}
	return send()
}

func (n *Nacos) login() error {
	reply, err := n.api.call(http.MethodPost, "/v1/auth/login", url.Values{"username": {NacosUser}, "password": {NacosPassword}})
	if err != nil {
		return err
	}
	var session struct{ AccessToken string }
	if err := json.Unmarshal(reply, &session); err != nil {
		return err
	}
	n.token.Store(session.AccessToken)
	return nil
}

func (i NacosInstance) parameters() url.Values {
	values := url.Values{
		"namespaceId": {cmp.Or(i.Namespace, "public")},
		"groupName":   {cmp.Or(i.Group, "DEFAULT_GROUP")},
		"clusterName": {cmp.Or(i.Cluster, "DEFAULT")},
		"serviceName": {i.Service},
		"ip":          {i.IP},
		"port":        {strconv.Itoa(i.Port)},
		"weight":      {fmt.Sprint(cmp.Or(i.Weight, 1))},
		"enabled":     {strconv.FormatBool(!i.Disabled)},
		"ephemeral":   {strconv.FormatBool(!i.Persistent)},
	}
	if i.Metadata != nil {
		metadata, _ := json.Marshal(i.Metadata) // strings always encode
		values.Set("metadata", string(metadata))
	}
	return values
}
