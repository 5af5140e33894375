package resolver

import (
	"cmp"
	"reflect"
	"slices"
)

// MCPList is every MCP server in the catalog. It never changes.
type MCPList struct{ Servers []NamedMCPServer }

// NamedMCPServer is an MCP server with the name of its service.
type NamedMCPServer struct {
	// Service is ready for Lookup.
	Service string
	MCPServer
}

// MCPServers returns the same pointer until the list changes.
func (c *Catalog) MCPServers() *MCPList { return c.mcp.Load() }

func (r *Record) mcpServer() *NamedMCPServer {
	if r == nil || r.MCP == nil {
		return nil
	}
	return &NamedMCPServer{Service: Fold(r.SourceName()), MCPServer: *r.MCP}
}

func (c *Catalog) replaceMCP(before, after *Record) {
	delete(c.mcpRecords, before)
	if after != nil && after.MCP != nil {
		c.mcpRecords[after] = struct{}{}
	}
	if reflect.DeepEqual(before.mcpServer(), after.mcpServer()) {
		return
	}
	list := &MCPList{}
	for record := range c.mcpRecords {
		list.Servers = append(list.Servers, *record.mcpServer())
	}
	slices.SortFunc(list.Servers, func(a, b NamedMCPServer) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Service, b.Service), slices.Compare(a.Hosts, b.Hosts))
	})
	c.mcp.Store(list)
}
