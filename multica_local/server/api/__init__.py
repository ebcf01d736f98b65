"""REST, the event stream and MCP: a module per noun, each listed in `application.ENDPOINTS`."""
