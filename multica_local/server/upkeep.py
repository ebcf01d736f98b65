from multica_local.server.routing import Routes

route = Routes()
