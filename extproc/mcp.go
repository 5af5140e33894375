package extproc

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"waypost/extproc/balance"
	"waypost/extproc/wire"
	"waypost/resolver"
)

// An MCP session lives in one instance's memory. The picker writes a mark of
// that instance into what the client must send back, so every replica finds it
// again and none keeps a table of sessions.
const (
	sessionHeader = "mcp-session-id"
	// markSign follows the mark in a session id, and precedes it in a path.
	markSign = "~"
	// maxPreamble bounds how much of an SSE stream is held in search of its endpoint event.
	maxPreamble = 16 << 10
)

type mcpTable struct {
	table

	list     *resolver.MCPList
	settings *settings
}

type mcpExchange struct {
	server *resolver.MCPServer
	// awaitsEndpoint is set while held is the start of an SSE stream.
	awaitsEndpoint bool
	held           string
}

func (s *Server) mcpRoutes(current *settings) *table {
	list := s.catalog.MCPServers()
	if t := s.mcp.Load(); t != nil && t.list == list && t.settings == current {
		return &t.table
	}
	t := &mcpTable{list: list, settings: current}
	// Backwards, since the list is sorted and /a/b must come before /a.
	for i, server := range slices.Backward(list.Servers) {
		r := newRoute(len(list.Servers)-i, "MCP server "+server.Path, []Backend{{Service: server.Service}}, current.balancing)
		r.mcp = &server.MCPServer
		for _, host := range server.Hosts {
			t.add(Match{Host: host, PathPrefix: server.Path}, r)
		}
	}
	s.mcp.Store(t)
	return &t.table
}

// enterMCP rewrites the request for the backend, and narrows the pool to the
// instance of its session if it has one.
func (x *exchange) enterMCP(server *resolver.MCPServer, pool *balance.Pool) (*balance.Pool, *refusal) {
	x.mcp.server = server
	rest := strings.TrimPrefix(x.address.path, strings.TrimRight(server.Path, "/"))
	if marked, ok := strings.CutPrefix(rest, "/"+markSign); ok && server.SSE && x.in.Header(":method") == http.MethodPost {
		mark, messages, _ := strings.Cut(marked, "/")
		x.set(":path", "/"+messages+x.address.query)
		return pinned(pool, mark, "/"+messages)
	}
	export := exportPath(server)
	if !slices.Contains([]string{"", "/sse", "/mcp", strings.TrimRight(export, "/")}, strings.TrimRight(rest, "/")) {
		return nil, noRoute // the rest of the backend is not exported
	}
	x.set(":path", export+x.address.query)
	if server.SSE {
		x.set("accept-encoding", "") // the endpoint event must be readable
		x.edit.Ask = wire.AskBody
		return pool, nil
	}
	x.edit.Ask = wire.AskHeaders
	session := x.in.Header(sessionHeader)
	if session == "" {
		return pool, nil
	}
	mark, own, _ := strings.Cut(session, markSign)
	x.set(sessionHeader, own)
	return pinned(pool, mark, "")
}

// exportPath escapes what the registry gave, since it goes into a request line.
func exportPath(server *resolver.MCPServer) string {
	given, _, _ := strings.Cut(server.ExportPath, "?")
	if plain, err := url.PathUnescape(given); err == nil {
		given = plain
	}
	if given == "" && server.SSE {
		given = "sse"
	}
	return (&url.URL{Path: "/" + strings.TrimPrefix(cmp.Or(given, "mcp"), "/")}).EscapedPath()
}

// markOf stands for an instance and, for SSE, the one path that takes its messages.
func markOf(m *balance.Member, messages string) string {
	return strconv.FormatUint(xxhash.Sum64String(m.Address().String()+messages), 36)
}

// pinned refuses with 404 if the instance is gone, which tells the client to start a new session.
func pinned(pool *balance.Pool, mark, messages string) (*balance.Pool, *refusal) {
	if pool = pool.Only(func(m *balance.Member) bool { return markOf(m, messages) == mark }); pool.Empty() {
		return nil, noSession
	}
	return pool, nil
}

// markMCPSession answers the response's headers.
func (x *exchange) markMCPSession() error {
	x.edit = wire.Edit{Set: x.edit.Set[:0], Metadata: x.edit.Metadata[:0]}
	if session := x.in.Header(sessionHeader); session != "" && !x.mcp.server.SSE {
		x.set(sessionHeader, markOf(x.serving, "")+markSign+session)
	}
	x.mcp.awaitsEndpoint = x.mcp.server.SSE && strings.HasPrefix(x.in.Header("content-type"), "text/event-stream")
	err := x.send(x.edit.Reply(wire.ResponseHeaders))
	if !x.mcp.awaitsEndpoint {
		x.standBy()
	}
	return err
}

// endpointEvent captures the URL to which an SSE client must post its messages.
var endpointEvent = regexp.MustCompile(`(?m)^event: ?endpoint\r?\n(?:.+\n)*?data: ?(\S+)\r?\n|^data: ?(\S+)\r?\n(?:[^\r\n]+\r?\n)*?event: ?endpoint\r?\n`)

// rewriteMCPEndpoint holds the start of an SSE stream until its endpoint event
// is complete, and points that at the gateway.
func (x *exchange) rewriteMCPEndpoint() error {
	chunk := x.in.Chunk
	text := x.mcp.held + chunk.Data
	x.mcp.held, chunk.Data = "", text
	if at := endpointEvent.FindStringSubmatchIndex(text); at != nil {
		from, to := max(at[2], at[4]), max(at[3], at[5])
		chunk.Data = text[:from] + x.messagesURL(text[from:to]) + text[to:]
	} else if !chunk.Last && len(text) < maxPreamble {
		x.mcp.held, chunk.Data = strings.Clone(text), ""
	}
	x.mcp.awaitsEndpoint = chunk.Data == "" && !chunk.Last
	if x.modes.EchoResponse {
		return x.forward(chunk, true)
	}
	if err := x.send(wire.Replace(wire.ResponseBody, chunk.Data)); err != nil || x.mcp.awaitsEndpoint {
		return err
	}
	return errDone // the rest of the stream need not pass through here
}

func (x *exchange) messagesURL(given string) string {
	target, err := (&url.URL{Path: exportPath(x.mcp.server)}).Parse(given)
	if err != nil {
		return given
	}
	messages := "/" + strings.TrimPrefix(target.EscapedPath(), "/")
	own := path.Join(x.mcp.server.Path, markSign+markOf(x.serving, messages)) + messages
	if target.RawQuery != "" {
		own += "?" + target.RawQuery
	}
	return own
}
